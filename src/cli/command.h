/*
 * The command table. Parsing, --help, the man page and the shell completions all come from it. A
 * new command is one file that defines a struct command, and one row in commands.c.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_PAST_LIMIT = 3,
    /* While recording a command, whose own statuses take up the others. */
    EXIT_WICK_FAILED = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_BY_SIGNAL = 128, /* plus its number */
};

struct option_row {
    const char *name; /* without dashes; NULL ends a list */
    char letter;      /* or 0 */
    /* What the value is called, or NULL for a flag. FILE and DIR are completed as such. */
    const char *value;
    const char *help;     /* a phrase in lower case; NULL hides the option */
    const char *choices;  /* the values allowed, as "a|b|c", or NULL */
    const char *alias;    /* a second long name, or NULL */
    bool negatable;       /* Perl's "!": --noNAME and --no-NAME undo it */
    const char *hints;    /* like `choices`, but only for completion: other values are allowed */
    bool repeatable;      /* every use counts, not only the last */
    bool whole_name_only; /* so that it takes no abbreviation away from a stand-in's flags */
};

struct option_group {
    const char *title;
    const struct option_row *rows;
};

enum syntax {
    SYNTAX_WICK,     /* GNU style; no abbreviations, which a later option could make ambiguous */
    SYNTAX_ARGPARSE, /* the same, with unique prefixes, as in Python */
    SYNTAX_PERL,     /* Getopt::Long: one dash or two, any case, unique prefixes */
};

struct invocation;

struct command {
    const char *name;        /* one word, or two: "bench compare" */
    const char *script;      /* names of links that call it, as "a|b"; or NULL */
    const char *operands;    /* for the usage line: "FILE…" is written "FILE..." */
    const char *summary;     /* one line */
    const char *description; /* paragraphs, apart by an empty line; or NULL */
    struct {
        const char *line, *purpose;
    } examples[8];
    const struct option_group *groups[8];
    enum syntax syntax;
    bool first_operand_ends_options; /* the rest is a command to run */
    int (*run)(const struct invocation *invocation);
};

struct given_option {
    const struct option_row *row;
    const char *value; /* NULL for a flag */
    bool negated;
};

struct invocation {
    const struct command *command;
    VECTOR(struct given_option) options; /* in the order given */
    VECTOR(const char *) operands;       /* all of them, with a NULL after the last */
    /* How many operands stood before "--", or SIZE_MAX if there was none. */
    size_t before_dashes;
};

/* The INDEXth command, or NULL past the last. The first has the name "": plain `wick`. */
const struct command *command_at(size_t index);
/* The command that the first one or two WORDS name, and how many that took; or NULL. */
const struct command *find_command(const char *const *words, size_t *used);
/* Whether WORD is the first of some command's two. */
bool is_command_family(const char *word);
/* The name of a command that WORD may be a slip for, or NULL. */
const char *nearest_command(const char *word);
/* Whether its name has two words, of which FAMILY is the first. */
bool command_is_in_family(const struct command *command, const char *family);

/* Options by long name. The last one given counts; one that the command lacks is not given. */
bool option_given(const struct invocation *invocation, const char *name);
const char *option_value(const struct invocation *invocation, const char *name); /* or NULL */

must_check struct error *option_refuse_both(const struct invocation *invocation, const char *first,
                                            const char *second);

/* These leave *RESULT alone if the option is not given. Errors name the option. */
must_check struct error *option_unsigned(const struct invocation *invocation, const char *name,
                                         uint64_t lowest, uint64_t highest, uint64_t *result);
must_check struct error *option_duration(const struct invocation *invocation, const char *name,
                                         uint64_t *result);
must_check struct error *option_size(const struct invocation *invocation, const char *name,
                                     uint64_t *result);
/* The position of the value among the row's choices, or -1 if the option is not given. */
int option_choice(const struct invocation *invocation, const char *name);

/* These gather every use of an option. */
typedef VECTOR(const char *) string_vector;
must_check struct error *option_values(const struct invocation *invocation, const char *name,
                                       string_vector *values);
must_check struct error *option_ids(const struct invocation *invocation, const char *name,
                                    bool ranges, u32_vector *ids);

extern const struct command main_command, view_command, top_command, record_command, report_command,
    agent_command, annotate_command, export_command, info_command, diff_command, bench_run_command,
    bench_compare_command, bench_history_command, bench_check_command, bench_hook_command,
    doctor_command, collapse_command, flamegraph_command, difffolded_command, bcc_profile_command,
    completions_command, help_command;
