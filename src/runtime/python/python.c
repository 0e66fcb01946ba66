#include "runtime/python/python.h"

#include "runtime/python/reading.h"
#include "runtime/python/splice.h"

struct python_process {
    struct runtime_process common;
    struct python_codes codes;
    struct python_splice splice;
};

static struct python_process *self_of(struct runtime_process *process)
{
    return (struct python_process *)process;
}

static void destroy_file(struct runtime_file *file)
{
    free(file);
}

static void deinit_process(struct runtime_process *process)
{
    python_codes_deinit(&self_of(process)->codes);
    python_splice_deinit(&self_of(process)->splice);
}

static struct error *find_frames(struct runtime_process *process,
                                 const struct runtime_sample *sample, struct script_stack *stack)
{
    return python_splice(&self_of(process)->splice, &self_of(process)->codes, process, sample,
                         stack);
}

/* How the names start of CPython's functions that pass a call on, and do no work of their own. */
static bool passes_calls_on(const char *name)
{
    static const char *const starts[] = {"PyEval_Eval",
                                         "PyEval_Vector",
                                         "PyEval_CallObject",
                                         "PyFunction_Vectorcall",
                                         "PyObject_Call",
                                         "PyObject_FastCall",
                                         "PyObject_MakeTpCall",
                                         "PyObject_Vectorcall",
                                         "PyVectorcall_",
                                         "PyCFunction_Call",
                                         "Py_VectorCall",
                                         "Py_CallBuiltin",
                                         "PyIter_Send",
                                         "PyGen_Send",
                                         "TAIL_CALL_",
                                         "call_function",
                                         "do_call_core",
                                         "function_code_fastcall",
                                         "cfunction_",
                                         "method_vectorcall",
                                         "object_vacall",
                                         "vectorcall_",
                                         "slot_tp_",
                                         "slot_nb_",
                                         "slot_sq_",
                                         "slot_mp_",
                                         "type_call",
                                         "wrapperdescr_call",
                                         "gen_send",
                                         "gen_iternext",
                                         "run_eval_code_obj",
                                         "run_mod",
                                         "py_trampoline_evaluator"};
    name += name[0] == '_';
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (starts_with(name, starts[i]))
            return true;
    return false;
}

/* In a stripped interpreter, most nameless frames are such, and the rest say nothing. */
static bool is_dispatch(const char *module, const char *name, const struct frame *frame)
{
    if (frame->kind == FRAME_JIT) /* with `-X perf`, each call passes through a stub of this name */
        return starts_with(name, "py::");
    if (starts_with(module, "python") || starts_with(module, "libpython"))
        return frame->flags & FRAME_UNNAMED || passes_calls_on(name);
    return frame->kind != FRAME_KERNEL && starts_with(name + (name[0] == '_'), "Py") &&
           passes_calls_on(name);
}

static void describe(const struct runtime_process *common, uint64_t time, struct buffer *value)
{
    struct python_target target = python_target_of(common, hash_integer(time));
    buffer_append(value, &target, sizeof(target));
}

static struct error *learn(struct runtime_process *process, uint64_t time, const void *bytes,
                           size_t size)
{
    return python_learn(&self_of(process)->codes, process, time, bytes, size);
}

static struct error *poll_thread(struct runtime_process *process, struct memory *memory,
                                 uint64_t time, uint64_t sp, struct buffer *snapshot)
{
    return python_poll(&self_of(process)->codes, process, memory, time, sp, snapshot);
}

const struct runtime_type python_runtime = {
    .recognize = python_recognize,
    .destroy_file = destroy_file,
    .process_size = sizeof(struct python_process),
    .deinit_process = deinit_process,
    .find_frames = find_frames,
    .is_dispatch = is_dispatch,
    .map_name = "python_targets",
    .describe = describe,
    .learn = learn,
    .poll = poll_thread,
};
