#include "runtime/v8/v8.h"

#include "runtime/v8/output.h"
#include "runtime/v8/splice.h"
#include "runtime/v8/steps.h"

static struct v8_process *self_of(struct runtime_process *process)
{
    return (struct v8_process *)process;
}

static void destroy_file(struct runtime_file *file)
{
    free(file);
}

static void deinit_process(struct runtime_process *process)
{
    v8_process_deinit(self_of(process));
}

static struct error *find_frames(struct runtime_process *process,
                                 const struct runtime_sample *sample, struct script_stack *stack)
{
    return v8_splice(self_of(process), sample, stack);
}

/* The interpreter, with a handler for each kind of bytecode, and what only passes a call on. */
static bool is_dispatch_builtin(const char *name)
{
    static const char *const starts[] = {"Interpreter",
                                         "Baseline",
                                         "JSEntry",
                                         "JSRunMicrotasksEntry",
                                         "JSConstruct",
                                         "JSBuiltinsConstructStub",
                                         "Call",
                                         "Construct",
                                         "CEntry",
                                         "DirectCEntry",
                                         "AdaptorWithBuiltinExitFrame",
                                         "ResumeGeneratorTrampoline",
                                         "MaglevFunctionEntry"};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (starts_with(name, starts[i]))
            return true;
    return ends_with(name, "Handler");
}

/* In a stripped node, built-in code has no names. */
static bool is_dispatch(const char *module, const char *name, const struct frame *frame)
{
    if (frame->kind == FRAME_JIT)
        return string_equal(module, V8_MODULE);
    if (frame->flags & FRAME_UNNAMED)
        return string_equal(module, "node") || starts_with(module, "libnode.");
    if (starts_with(name, "Builtins_"))
        return is_dispatch_builtin(name + strlen("Builtins_"));
    return starts_with(name, "v8::internal::Execution::") ||
           starts_with(name, "v8::internal::(anonymous namespace)::Invoke");
}

static enum step_outcome step(struct runtime_process *process, uint64_t time, struct walk *walk)
{
    (void)time;
    return v8_may_lack_frame(walk) && v8_begin_reading(self_of(process), 0)
               ? v8_step_doubtful_frame(self_of(process)->heap, walk)
               : STEP_DECLINED;
}

static void describe(const struct runtime_process *common, uint64_t time, struct buffer *value)
{
    (void)time;
    const struct v8_file *file = (const struct v8_file *)common->file;
    buffer_append(value, &file->layout, sizeof(file->layout));
}

static struct error *learn(struct runtime_process *process, uint64_t time, const void *bytes,
                           size_t size)
{
    v8_code_cache_begin(&self_of(process)->cache, time);
    v8_functions_learn(&self_of(process)->cache.functions, bytes, size);
    return NULL;
}

static struct error *read_ahead(struct runtime_process *process,
                                const struct runtime_sample *sample)
{
    return v8_read_ahead(self_of(process), sample);
}

/* node's first thread only schedules delayed tasks. Older versions give it no name. */
static const char *const idle_threads[] = {"DelayedTaskSche", "", NULL};

const struct runtime_type v8_runtime = {
    .recognize = v8_recognize,
    .destroy_file = destroy_file,
    .process_size = sizeof(struct v8_process),
    .deinit_process = deinit_process,
    .find_frames = find_frames,
    .is_dispatch = is_dispatch,
    .own_code_step = &v8_builtin_step,
    .maps_itself_again = true,
    .forks_only_to_exec = true,
    .gap_remedy =
        "record on a less busy machine, since code that has been moved or freed, or whose "
        "process or worker has ended, can't be read",
    .step = step,
    .idle_threads = idle_threads,
    .map_name = "v8_targets",
    .describe = describe,
    .learn = learn,
    .read_ahead = read_ahead,
};
