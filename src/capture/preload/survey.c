#include "capture/preload/survey.h"

#include "base/cause.h"
#include "base/os/file.h"
#include "capture/preload/loadable.h"
#include "capture/probe/allocators.h"

#include <fcntl.h>

enum finding {
    BUILT_IN = 1,
    UNREACHABLE = 2,
    /* These two matter only together: the first may be a weak reference that nothing defines. */
    CALLS_OTHER_NAMES = 4,
    HAS_OTHER_NAMES = 8,
    BY_OTHER_NAMES = CALLS_OTHER_NAMES | HAS_OTHER_NAMES,
};

void survey_deinit(struct survey *survey)
{
    binary_search_deinit(&survey->search);
    map_deinit(&survey->findings);
    free(survey->caller);
}

/* Whether a symbol that the binary defines or needs ends in NAME. */
static bool mentions(const struct object_section *names, const char *name)
{
    return names->size && memmem(names->data, names->size, name, strlen(name) + 1);
}

static struct error *note_malloc(void *found, const struct elf_function *function)
{
    *(bool *)found |= string_equal(function->name, "malloc");
    return NULL;
}

/* What these start can't reach the keeper. */
static bool isolates_its_command(const char *path)
{
    static const char *const names[] = {"chroot",  "unshare", "nsenter", "bwrap",
                                        "runuser", "setpriv", "valgrind"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (string_equal(path_base(path), names[i]))
            return true;
    return false;
}

static struct error *examine(const struct survey *survey, const struct binary *binary,
                             unsigned *findings)
{
    static const char *const other_names[] = {"allocx",    "tc_malloc", "tc_new",  "tc_free",
                                              "mi_malloc", "mi_zalloc", "mi_free", "mi_new"};
    struct object_section names = {0};
    object_section(binary->object, ".dynstr", &names);
    bool has_other_names = false, replaces_malloc = false;
    for (size_t i = 0; i < ARRAY_SIZE(other_names); i++)
        has_other_names |= mentions(&names, other_names[i]);
    if (object_is_library(binary->object))
        TRY(elf_for_each_function(binary->object, ".dynsym", note_malloc, &replaces_malloc));
    if (replaces_malloc || starts_with(path_base(binary->path), "ld-")) {
        *findings = has_other_names ? HAS_OTHER_NAMES : 0;
        return NULL;
    }
    cleanup_vector allocator_functions functions = {0};
    /* CPython holds mimalloc, and uses it only when asked to. */
    if (!mentions(&names, "Py_Initialize"))
        TRY(find_allocator(binary, &survey->collector->recording->options->symbols, &functions));
    *findings = functions.count ? BUILT_IN : has_other_names ? CALLS_OTHER_NAMES : 0;
    return NULL;
}

static struct error *visit(void *context, const struct binary *binary)
{
    struct survey *survey = context;
    unsigned findings = 0;
    TRY(examine(survey, binary, &findings));
    cleanup_free struct inspection *room = malloc(sizeof(*room));
    TRY_ALLOC(room);
    /* That is reported for each process that lacks the library, whatever the reason. */
    bool unreachable = !object_is_library(binary->object) &&
                       !is_loadable(AT_FDCWD, descriptor_path(binary->fd).text, room);
    survey->found |=
        findings | (unreachable || isolates_its_command(binary->path) ? UNREACHABLE : 0);
    TRY_ALLOC(!findings || unreachable ||
              map_set(&survey->findings, binary->object->status.st_ino, findings));
    return NULL;
}

struct error *survey_command(struct survey *survey, struct collector *collector, bool *suits)
{
    survey->collector = collector;
    survey->search = (struct binary_search){visit, survey};
    TRY(search_target(&survey->search, &collector->recording->target));
    *suits = !(survey->found & (BUILT_IN | UNREACHABLE)) &&
             (survey->found & BY_OTHER_NAMES) != BY_OTHER_NAMES;
    return NULL;
}

struct error *survey_mapping(struct survey *survey, const struct record *mapping)
{
    struct collector *collector = survey->collector;
    /* The recording is worth more than a look at one more file. */
    error_destroy(search_mapping(&survey->search, mapping));
    const uint64_t *findings = map_find(&survey->findings, mapping->map.inode);
    if (!findings)
        return NULL;
    if (*findings & BUILT_IN)
        set_problem(collector->recording, "built-in allocator", collector->name,
                    remedy_for(CAUSE_NO_BPF),
                    "%s has an allocator of its own, and what that gives out is missing",
                    mapping->map.path);
    if (*findings & CALLS_OTHER_NAMES && !survey->caller)
        TRY_ALLOC(survey->caller = strdup(mapping->map.path));
    survey->mapped |= (unsigned)*findings;
    if ((survey->mapped & BY_OTHER_NAMES) == BY_OTHER_NAMES)
        set_problem(collector->recording, "other names", collector->name, remedy_for(CAUSE_NO_BPF),
                    "%s calls its allocator by names other than malloc and free. What it allocates "
                    "so is missing, and what it frees so seems to be held",
                    survey->caller);
    return NULL;
}
