/* The options that every command which looks at a profile shares. */
#pragma once

#include "cli/command.h"
#include "cli/console.h"
#include "engine/export.h"
#include "engine/load.h"

/* The choices of -f. */
#define OUTPUT_FORMATS "wick|folded|svg|html|pprof|speedscope|firefox"

extern const struct option_group view_option_group;    /* --event, --from, --group, --focus, … */
extern const struct option_group input_option_group;   /* --input-format */
extern const struct option_group side_option_group;    /* -U and -K, which recording has too */
extern const struct option_group symbol_option_group;  /* --symbols, --sysroot, … */
extern const struct option_group picture_option_group; /* --title, --icicle */
extern const struct option_group viewer_option_group;  /* --ascii, --theme */

/* Those options as given. The public members point into the invocation and the vectors below. */
struct view_flags {
    struct export_options export;
    struct load_options load;
    bool ascii;
    const char *theme;
    string_vector only_comm, ignore_comm, focus, ignore, hide, directories;
};

/* Call view_flags_deinit whatever this gives. */
must_check struct error *view_flags_init(struct view_flags *flags,
                                         const struct invocation *invocation,
                                         struct console *console);
void view_flags_deinit(struct view_flags *flags);
#define cleanup_view_flags cleanup(view_flags_deinit)

/* Leaves *IMPORTER alone unless --input-format is given. */
must_check struct error *read_input_format(const struct invocation *invocation,
                                           const struct importer **importer);

/* Loads and merges PATHS, or standard input if there are none, and says their problems. */
must_check struct error *load_inputs(const struct view_flags *flags, const char *const *paths,
                                     size_t count, struct profile **profile);
/* The same, for a command that tells of problems in its own way. */
must_check struct error *load_inputs_quietly(const struct view_flags *flags,
                                             const char *const *paths, size_t count,
                                             struct profile **profile);
