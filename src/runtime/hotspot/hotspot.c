#include "runtime/hotspot/hotspot.h"

#include "runtime/hotspot/conventions.h"

/* How far above a virtual thread's last frame its carrier's first may lie, in words. */
enum { CARRIER_REACH = 1024 };

static struct hotspot_process *self_of(struct runtime_process *process)
{
    return (struct hotspot_process *)process;
}

static void destroy_file(struct runtime_file *file)
{
    free(file);
}

static void deinit_process(struct runtime_process *process)
{
    struct hotspot_process *self = self_of(process);
    sites_deinit(&self->sites);
    vector_deinit(&self->frames);
    free(self->jvm.memory);
}

static void mark_gap(struct hotspot_process *self, struct java_frame *frame)
{
    self->has_gap = true;
    frame->java = jvm_location(&self->jvm, JAVA_MODULE, JAVA_GAP_NAME, FRAME_SCRIPT);
    if (!frame->native)
        frame->native = jvm_location(&self->jvm, DISPATCH_MODULE, "[unknown Java code]", 0);
}

static void name_compiled(struct hotspot_process *self, struct walk *walk, struct site *site,
                          struct java_frame *frame)
{
    struct blob *blob = site->blob;
    uint64_t pc;
    if (site->pc == blob->deopt_handlers[0] || site->pc == blob->deopt_handlers[1])
        site = stack_read(&walk->stack, frame->sp + blob->original_pc_at, 8, &pc)
                   ? site_at(&self->sites, &self->jvm, pc & walk->architecture->address_mask, false)
                   : NULL;
    if (!site || site->blob != blob || self->jvm.time < blob->lifetime.since)
        return mark_gap(self, frame);
    if (unlikely(!site->java))
        site_name(&self->sites, &self->jvm, site);
    frame->native = site->native;
    frame->java = site->java;
    if (!site->java)
        mark_gap(self, frame);
}

/* False if the frame is not what its pc would have it be. */
static bool name_frame(struct hotspot_process *self, struct walk *walk, struct site *site,
                       struct java_frame *frame)
{
    if (site->blob->kind == BLOB_COMPILED) {
        name_compiled(self, walk, site, frame);
        return true;
    }
    if (unlikely(!site->native))
        site_name(&self->sites, &self->jvm, site);
    frame->native = site->native;
    if (site->blob->kind != BLOB_INTERPRETER)
        return true;
    struct interpreted_frame found =
        interpreter_read(&self->sites.methods, &self->jvm, walk, site->phase);
    if (found.method)
        frame->java = interpreted_location(&self->sites, &self->jvm, &found);
    else if (found.is_sound && site->phase != PHASE_LEAVING && site->phase != PHASE_ENTERING)
        mark_gap(self, frame);
    return found.is_sound;
}

/* Whether the frame at SITE can have been called from CALLER. Sets `self->caller`. */
static bool is_true_caller(struct hotspot_process *self, const struct walk *walk,
                           const struct site *site, const struct caller *caller)
{
    unsigned sp = walk->architecture->stack_pointer;
    enum blob_kind kind = site->blob->kind;
    uint64_t target;
    self->caller = NULL;
    if (caller->point.code.kind != CODE_GENERATED)
        return kind == BLOB_STUBS && walk_is_return_site(&caller->point, &target);
    struct site *from = self->caller = site_at(&self->sites, &self->jvm, caller->point.pc, false);
    bool is_aligned = caller->changed.values[sp] % 16 == 0;
    if (!from || !from->is_return || (kind == BLOB_COMPILED && !is_aligned))
        return false;
    /* Frames that are being made of a compiled one hold whatever lay on the stack before. */
    if (from->is_call_stub || from->blob->kind == BLOB_INTERPRETER)
        return kind != BLOB_DEOPTIMIZER;
    /* A compiled frame is aligned as it calls Java. */
    return !site->choices.needs_interpreter && !(caller->lost & register_bit(sp)) &&
           (kind == BLOB_STUBS || is_aligned);
}

static bool step_by_rows(struct hotspot_process *self, struct walk *walk, const struct site *site)
{
    const struct architecture *architecture = walk->architecture;
    struct caller caller;
    for (size_t i = 0; i < ARRAY_SIZE(site->choices.rows) && site->choices.rows[i]; i++) {
        if (walk_apply_row(walk, site->choices.rows[i], &caller) &&
            is_true_caller(self, walk, site, &caller)) {
            /* Java's code saves no register for its caller but these. */
            if (site->blob->kind <= BLOB_INTERPRETER)
                walk->registers.valid &= register_bit(architecture->stack_pointer) |
                                         register_bit(architecture->frame_pointer);
            walk_enter(walk, &caller);
            return true;
        }
    }
    return false;
}

static bool is_in_carrier(struct hotspot_process *self, struct walk *walk, uint64_t pc, uint64_t fp)
{
    uint64_t method;
    struct site *site = site_at(&self->sites, &self->jvm, pc, false);
    if (site && site->blob->kind == BLOB_INTERPRETER)
        return stack_read(&walk->stack, fp - METHOD_SLOT, 8, &method) &&
               runs_virtual_thread(java_method_at(&self->sites.methods, &self->jvm, method, 0));
    if (site && site->is_return && !site->java)
        site_name(&self->sites, &self->jvm, site);
    return site && site->runs_virtual_thread;
}

/*
 * A virtual thread that is resumed gets only its innermost frames back, and the others stay in the
 * heap until it returns to them. Its carrier's frames lie a little higher on the stack.
 */
static bool step_to_carrier(struct hotspot_process *self, struct walk *walk,
                            struct java_frame *frame)
{
    const struct architecture *architecture = walk->architecture;
    uint64_t pc, fp;
    struct program_point caller;
    mark_gap(self, frame);
    frame->native = jvm_location(&self->jvm, DISPATCH_MODULE, "continuation stubs", 0);
    for (uint64_t sp = (frame->sp + 31) / 16 * 16;
         sp - frame->sp < (uint64_t)CARRIER_REACH * 8 && stack_read(&walk->stack, sp - 8, 8, &pc) &&
         stack_read(&walk->stack, sp - 16, 8, &fp);
         sp += 16) {
        pc &= architecture->address_mask;
        if (!code_cache_holds(&self->sites.code, &self->jvm, pc) ||
            !is_in_carrier(self, walk, pc, fp) || !walk_locate(walk, pc, false, &caller))
            continue;
        walk->registers.valid = 0;
        register_assign(&walk->registers, architecture->stack_pointer, sp);
        register_assign(&walk->registers, architecture->frame_pointer, fp);
        return walk_move_to(walk, &caller);
    }
    return false;
}

/* The JVM may share its process with other generated code, such as a regular expression's. */
static enum step_outcome step_without_site(struct hotspot_process *self, struct walk *walk,
                                           struct java_frame frame)
{
    if (!code_cache_holds(&self->sites.code, &self->jvm, walk->point.pc)) {
        self->has_gap |= self->jvm.is_gone;
        return STEP_DECLINED;
    }
    if (walk->point.interrupted)
        jvm_note_reuse(&self->jvm, self->jvm.time);
    mark_gap(self, &frame);
    self->jvm.common.profile->out_of_memory |= !vector_push(&self->frames, frame);
    walk->end = UNWIND_GENERATED;
    return STEP_ENDED;
}

static enum step_outcome step(struct runtime_process *process, uint64_t time, struct walk *walk)
{
    struct hotspot_process *self = self_of(process);
    const struct program_point *point = &walk->point;
    struct site *site = TAKE(self->caller);
    if (!jvm_begin(&self->jvm, time)) {
        self->has_gap = true;
        return STEP_DECLINED;
    }
    if (!self->frames.count)
        sites_tidy(&self->sites, &self->jvm);
    if (!site || site->pc != point->pc || point->interrupted)
        site = site_at(&self->sites, &self->jvm, point->pc, point->interrupted);
    struct java_frame frame = {walk->registers.values[walk->architecture->stack_pointer],
                               point->pc - !point->interrupted};
    if (!site)
        return step_without_site(self, walk, frame);
    walk->stack.missed = 0;
    bool moved = site->blob->kind == BLOB_CONTINUATIONS
                     ? step_to_carrier(self, walk, &frame)
                     : name_frame(self, walk, site, &frame) && step_by_rows(self, walk, site);
    process->profile->out_of_memory |= !vector_push(&self->frames, frame);
    if (moved)
        return STEP_MOVED;
    self->caller = NULL;
    bool is_past = walk->stack.missed && walk_is_past_copy(walk, walk->stack.missed);
    walk->end = is_past ? UNWIND_PAST_COPY : UNWIND_GENERATED;
    return STEP_ENDED;
}

static struct error *find_frames(struct runtime_process *process,
                                 const struct runtime_sample *sample, struct script_stack *stack)
{
    struct hotspot_process *self = self_of(process);
    const struct unwind_result *native = sample->native;
    size_t left = self->frames.count;
    stack->has_gap = self->has_gap;
    stack->in_runtime = left || self->has_gap || !process->file->supported;
    self->frames.count = 0;
    self->has_gap = false;
    self->caller = NULL;
    /* The unwinder drops callers that turn out to be false. */
    while (left && native->end != UNWIND_ROOT && native->count &&
           self->frames.items[left - 1].sp > native->frames[0].sp)
        left--;
    for (uint32_t i = 0; left && i < native->count; i++) {
        const struct java_frame *frame = &self->frames.items[left - 1];
        if (frame->sp != native->frames[i].sp || frame->pc != native->frames[i].pc)
            continue;
        left--;
        TRY_ALLOC(vector_push(&stack->frames, (struct script_frame){i, frame->native, true}));
        TRY_ALLOC(!frame->java ||
                  vector_push(&stack->frames, (struct script_frame){i + 1, frame->java}));
    }
    return NULL;
}

static bool is_dispatch(const char *module, const char *name, const struct frame *frame)
{
    (void)frame;
    return string_equal(module, DISPATCH_MODULE) ||
           (string_equal(module, "libjvm.so") &&
            (starts_with(name, "JavaCalls::") || starts_with(name, "jni_invoke_")));
}

/* The first exists before any Java runs, but not with the serial collector. */
static const char *const idle_threads[] = {"GC Thread#0", "Service Thread", "Finalizer", NULL};

const struct runtime_type hotspot_runtime = {
    .recognize = hotspot_recognize,
    .destroy_file = destroy_file,
    .process_size = sizeof(struct hotspot_process),
    .deinit_process = deinit_process,
    .find_frames = find_frames,
    .is_dispatch = is_dispatch,
    .gap_remedy = "start java with wick, on a less busy machine, since code that has been freed "
                  "or whose JVM has ended can't be read; nor can the outer frames of a virtual "
                  "thread that has been resumed",
    .step = step,
    .idle_threads = idle_threads,
};
