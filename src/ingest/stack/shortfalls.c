#include "ingest/stack/shortfalls.h"

#include "base/input_limits.h"
#include "ingest/overload.h"

/* A cause is worth reading about from one stack in a hundred, and more than a few. */
enum { MAX_CAUSES = 64, MAX_PROBLEMS = 4, LEAST_STACKS = 5, LEAST_PERCENT = 1 };

static void shortfall_deinit(struct shortfall *shortfall)
{
    free(shortfall->culprit);
    free(shortfall->detail);
}

void shortfalls_deinit(struct shortfalls *shortfalls)
{
    vector_for_each (shortfall, &shortfalls->causes)
        shortfall_deinit(shortfall);
    vector_deinit(&shortfalls->causes);
}

bool shortfalls_count(struct shortfalls *shortfalls, unsigned cause, const struct process *process,
                      const struct mapped_file *file)
{
    bool blames_file =
        cause == UNWIND_NO_ROWS || cause == UNWIND_BAD_ROWS || cause == UNWIND_NO_FILE;
    const char *culprit = blames_file && file ? file->path : process->name;
    struct shortfall *rarest = NULL;
    vector_for_each (known, &shortfalls->causes) {
        if (known->cause == cause && string_equal(known->culprit, culprit)) {
            known->count++;
            return true;
        }
        if (!rarest || known->count + known->earlier_count < rarest->count + rarest->earlier_count)
            rarest = known;
    }
    if (rarest && shortfalls->causes.count == MAX_CAUSES) {
        shortfall_deinit(rarest);
        *rarest = shortfalls->causes.items[--shortfalls->causes.count];
    }
    struct shortfall added = {cause, strdup(culprit), NULL, 1};
    if (blames_file && file && file->failure)
        added.detail = strdup(file->failure->message);
    if (added.culprit && vector_push(&shortfalls->causes, added))
        return true;
    shortfall_deinit(&added);
    return false;
}

void shortfalls_begin_interval(struct shortfalls *shortfalls)
{
    shortfalls->earlier_stacks += shortfalls->stacks;
    shortfalls->stacks = 0;
    vector_for_each (shortfall, &shortfalls->causes) {
        shortfall->earlier_count += shortfall->count;
        shortfall->count = 0;
    }
}

void shortfalls_join_intervals(struct shortfalls *shortfalls)
{
    shortfalls->stacks += shortfalls->earlier_stacks;
    shortfalls->earlier_stacks = 0;
    vector_for_each (shortfall, &shortfalls->causes) {
        shortfall->count += shortfall->earlier_count;
        shortfall->earlier_count = 0;
    }
}

static const char *remedy_for_depth(const struct profile *profile, bool live)
{
    const char *backend = profile_attribute(profile, ATTRIBUTE_BACKEND);
    if (!live)
        return remedy_for(CAUSE_PERF_COPIED_LITTLE);
    if (backend && string_equal(backend, "perf"))
        return remedy_for(CAUSE_NO_BPF);
    return "keep less on the stack; frames past the copy are found only if all the code is built "
           "with -fno-omit-frame-pointer";
}

static const char *remedy_for_generated_code(const char *process, bool live)
{
    if (string_equal(process, "java"))
        return live ? "run a version that docs/runtimes.md lists"
                    : "record with wick itself, which reads the JVM's own tables";
    if (starts_with(process, "python"))
        return "use a Python built with -fno-omit-frame-pointer, or leave out `-X perf`";
    return "make its JIT compiler keep the frame pointer";
}

static const char *remedy_for_unread_code(void)
{
    return geteuid() ? remedy_for(CAUSE_NOT_ROOT)
                     : "let it run for longer: wick reads the code while the process lives";
}

/* Appends the rest of the sentence to WHAT, and gives the remedy. */
static const char *explain(const struct shortfall *shortfall, const struct profile *profile,
                           bool live, struct buffer *what)
{
    const char *name = shortfall->culprit[0] ? shortfall->culprit : "a process";
    switch (shortfall->cause) {
    case UNWIND_PAST_COPY:
        buffer_printf(what, "in %s, whose stack is deeper than the part that was copied", name);
        return remedy_for_depth(profile, live);
    case CUT_BY_BACKLOG:
        buffer_printf(what, "in %s, whose deep stacks came faster than wick read them", name);
        return remedy_for_overload(profile);
    case UNWIND_OTHER_STACK:
        buffer_printf(what, "in %s, where it moved to another stack, such as a signal stack", name);
        return "build it with -fno-omit-frame-pointer, which leads from one stack to the other; "
               "for Go, use a current release";
    case UNWIND_NO_ROWS:
        buffer_printf(
            what,
            "in %s, at code that has no unwind tables and whose instructions could not be followed",
            name);
        return "build it with -fasynchronous-unwind-tables (Rust: `-C force-unwind-tables=yes`; "
               "Zig: -funwind-tables), and give assembly .cfi directives";
    case UNWIND_BAD_ROWS:
        buffer_printf(what, "in %s, whose unwind tables lead to no caller", name);
        return "build it with -fasynchronous-unwind-tables, and give .cfi directives to assembly "
               "that moves the stack pointer";
    case UNWIND_NO_FILE:
        buffer_printf(what, "in %s, which could not be read", name);
        if (shortfall->detail)
            buffer_printf(what, " (%s)", shortfall->detail);
        if (!live)
            return remedy_for(CAUSE_MISSING_FILE);
        return geteuid() ? remedy_for(CAUSE_NOT_ROOT) : "keep the file in place while it runs";
    case UNWIND_GENERATED:
        buffer_printf(what, "in JIT code of %s, which may not keep the frame pointer", name);
        return remedy_for_generated_code(name, live);
    case CUT_IN_RUNTIME:
        buffer_printf(what, "in JIT code of %s, which had been freed or could not be read", name);
        return remedy_for_unread_code();
    case CUT_IN_JIT_PROLOGUE:
        buffer_printf(what, "in JIT code of %s, where a function may not have made its frame yet",
                      name);
        return live ? remedy_for_unread_code()
                    : "record with wick itself, which reads the code in the running process";
    case UNWIND_UNMAPPED:
        buffer_printf(what, "in %s, at code whose mapping was not recorded", name);
        if (!live)
            return "record again with a larger buffer: `perf record -m 16M`";
        return geteuid() ? remedy_for(CAUSE_NOT_ROOT) : remedy_for_overload(profile);
    case UNWIND_TOO_DEEP:
        buffer_printf(what, "in %s, at the limit of %s frames", name,
                      format_count(LIMIT_STACK_DEPTH).text);
        return "look for a runaway recursion; the innermost frames are kept";
    case CUT_FEW_REGISTERS:
        buffer_printf(what, "in %s, at a register that /proc does not give of a sleeping thread",
                      name);
        return remedy_for(CAUSE_NO_BPF);
    case CUT_OTHER_MACHINE:
        buffer_printf(what, "in %s: only 64-bit x86 and Arm programs are unwound", name);
        return "build it as a 64-bit program; or with -fno-omit-frame-pointer, for `perf record "
               "-g`";
    default:
        buffer_printf(what, "in %s, whose stack was not in memory when it was sampled", name);
        return "the stack was growing or swapped out: only the innermost frames are affected";
    }
}

static int most_frequent_first(const void *first, const void *second)
{
    const struct shortfall *a = first, *b = second;
    return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->culprit, b->culprit);
}

static bool matters(const struct shortfalls *shortfalls, const struct shortfall *shortfall)
{
    return shortfall->count * 100 >= shortfalls->stacks * LEAST_PERCENT &&
           (shortfall->count >= LEAST_STACKS || shortfall->count * 2 > shortfalls->stacks);
}

struct error *shortfalls_report(struct shortfalls *shortfalls, struct profile *profile, bool live)
{
    cleanup_buffer struct buffer what = {0};
    size_t count = 0;
    vector_sort(&shortfalls->causes, most_frequent_first);
    while (count < MIN(shortfalls->causes.count, MAX_PROBLEMS) &&
           matters(shortfalls, &shortfalls->causes.items[count]))
        count++;
    for (size_t i = 0; i < MAX(count, shortfalls->problem_count); i++) {
        char key[32];
        snprintf(key, sizeof(key), "stacks:%zu", i);
        if (i >= count) {
            profile_set_problem(profile, key, NULL, NULL);
            continue;
        }
        const struct shortfall *shortfall = &shortfalls->causes.items[i];
        buffer_clear(&what);
        buffer_printf(&what, "%s of the stacks are cut ",
                      format_share((double)shortfall->count, (double)shortfalls->stacks).text);
        const char *fix = explain(shortfall, profile, live, &what);
        profile_set_problem(profile, key, buffer_string(&what), fix);
    }
    shortfalls->problem_count = count;
    return buffer_check(&what);
}
