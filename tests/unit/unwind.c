/* The unwinder on made-up files and stacks, which need no machine of their own architecture. */
#include "base/buffer.h"
#include "support/unit.h"
#include "unwind/unwinder.h"

#include <elf.h>

enum { TEXT = 0x1000, TEXT_SIZE = 0x1000, STACK = 0x70000, GENERATED = 0x900000 };
enum { RBX = 3, RBP = 6, RSP = 7, X0 = 0, X1 = 1, X8 = 8, FP = 29, LR = 30, SP = 31 };

/* Functions of 0x100 bytes each. */
enum { ROOT = TEXT + 0x100, OUTER = ROOT + 0x100, INNER = OUTER + 0x100, LEAF = INNER + 0x100 };
enum { BARE = LEAF + 0x100, OTHER_BARE = BARE + 0x100 };

#define BYTES(literal) literal, sizeof(literal) - 1

struct world {
    unsigned machine;
    bool debug_frame;
    uint8_t text[TEXT_SIZE];
    struct buffer frames;
    uint64_t stack[256];
    struct unwind_request request;
    struct unwind_table *table;
    struct code found;
    bool hides_plain_rows;
    struct unwind_row hidden[2]; /* by turns: a frame's row is in use while its caller's is found */
    size_t hidden_count;
    struct unwind_history history;
    struct unwind_result result;
};

static void add_entry(struct world *world, const struct buffer *body)
{
    buffer_append_little_endian(&world->frames, body->length, 4);
    buffer_append(&world->frames, body->data, body->length);
}

static void add_function(struct world *world, uint64_t start, const char *program, size_t size)
{
    cleanup_buffer struct buffer body = {0};
    buffer_append_little_endian(&body, world->debug_frame ? 0 : world->frames.length + 4, 4);
    buffer_append_little_endian(&body, start, 8);
    buffer_append_little_endian(&body, 0x100, 8);
    buffer_append(&body, program, size);
    add_entry(world, &body);
}

static const struct code *find_code(void *context, uint64_t address)
{
    struct world *world = context;
    world->found = (struct code){address - GENERATED < 0x1000 ? CODE_GENERATED : CODE_UNMAPPED};
    if (address - TEXT < TEXT_SIZE)
        world->found =
            (struct code){CODE_FILE, world->table, 0, unwind_table_row(world->table, address)};
    const struct unwind_row *row = world->found.row;
    if (world->hides_plain_rows && row && row->flags & ROW_PLAIN) {
        struct unwind_row *copy = &world->hidden[world->hidden_count++ % 2];
        world->found.row = memcpy(copy, row, row_size(row));
        copy->flags &= ~(uint32_t)ROW_PLAIN;
    }
    return &world->found;
}

static void world_init(struct world *world, unsigned machine, bool debug_frame)
{
    *world = (struct world){.machine = machine, .debug_frame = debug_frame};
    world->request = (struct unwind_request){
        .architecture = architecture_find(machine),
        .stack = {(const uint8_t *)world->stack, sizeof(world->stack), STACK},
        .max_depth = 100,
        .find_code = find_code,
        .context = world};
    cleanup_buffer struct buffer common = {0};
    buffer_append_little_endian(&common, debug_frame ? UINT32_MAX : 0, 4);
    if (machine == EM_X86_64) /* CFA = rsp + 8, with the return address below it */
        buffer_append(&common, BYTES("\1\0\1\x78\x10\x0c\7\x08\x90\1"));
    else /* CFA = sp */
        buffer_append(&common, BYTES("\1\0\4\x78\x1e\x0c\x1f\0"));
    add_entry(world, &common);
    add_function(world, ROOT, machine == EM_X86_64 ? "\7\x10" : "\7\x1e", 2);
}

static void world_deinit(struct world *world)
{
    buffer_deinit(&world->frames);
    unwind_table_destroy(world->table);
    unwind_history_deinit(&world->history);
}

static void load(struct world *world)
{
    struct image {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        Elf64_Shdr sections[3];
        char names[32];
    } image = {
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = (uint16_t)world->machine,
                   .e_version = EV_CURRENT,
                   .e_phoff = offsetof(struct image, segment),
                   .e_shoff = offsetof(struct image, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 1,
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .segment = {PT_LOAD, PF_R | PF_X, sizeof(image), TEXT, TEXT, TEXT_SIZE, TEXT_SIZE, 1},
        .sections = {[1] = {.sh_type = SHT_STRTAB,
                            .sh_offset = offsetof(struct image, names),
                            .sh_size = sizeof(image.names)},
                     [2] = {.sh_name = world->debug_frame ? 11 : 1,
                            .sh_type = SHT_PROGBITS,
                            .sh_offset = sizeof(image) + TEXT_SIZE,
                            .sh_size = world->frames.length}},
        .names = "\0.eh_frame\0.debug_frame",
    };
    cleanup_buffer struct buffer file = {0};
    buffer_append(&file, &image, sizeof(image));
    buffer_append(&file, world->text, TEXT_SIZE);
    buffer_append(&file, world->frames.data, world->frames.length);
    cleanup(object_destroy_pointer) struct object *object = NULL;
    assert_ok(object_from_memory(file.data, file.length, "made up", &object));
    unwind_table_destroy(world->table);
    assert_ok(unwind_table_create(object, &world->table));
}

static void put_code(struct world *world, uint64_t address, const void *code, size_t size)
{
    memcpy(world->text + address - TEXT, code, size);
}

#define put_words(world, address, ...)                                                             \
    put_code(world, address, (const uint32_t[]){__VA_ARGS__},                                      \
             sizeof((const uint32_t[]){__VA_ARGS__}))

/* Puts a direct call at SITE, and gives its return address. */
static uint64_t put_call(struct world *world, uint64_t site, uint64_t target)
{
    if (world->machine == EM_AARCH64) {
        put_words(world, site, 0x94000000 | (uint32_t)((target - site) / 4 & 0x3ffffff));
        return site + 4;
    }
    put_code(world, site, "\xe8", 1);
    put_words(world, site + 1, (uint32_t)(target - site - 5));
    return site + 5;
}

static void set(struct world *world, unsigned number, uint64_t value)
{
    register_assign(&world->request.registers, number, value);
}

static void run(struct world *world, uint64_t pc)
{
    load(world);
    set(world, REGISTER_PC, pc);
    require(unwind(&world->request, &world->history, &world->result));
}

/* Unwinds from the first of the frames, and expects them all. */
#define expect(world, ending, ...)                                                                 \
    do {                                                                                           \
        const uint64_t frames_[] = {__VA_ARGS__};                                                  \
        run(world, frames_[0]);                                                                    \
        assert_int_equal((world)->result.count, ARRAY_SIZE(frames_));                              \
        for (size_t i_ = 0; i_ < ARRAY_SIZE(frames_); i_++)                                        \
            assert_int_equal((world)->result.frames[ARRAY_SIZE(frames_) - 1 - i_].pc,              \
                             frames_[i_]);                                                         \
        assert_int_equal((world)->result.end, ending);                                             \
    } while (0)

#define WORLD(name, machine, debug_frame)                                                          \
    cleanup(world_deinit) struct world name;                                                       \
    world_init(&(name), machine, debug_frame)

/* paciasp; stp x29, x30, [sp, #-32]! */
#define SIGNED_FRAME_OF_32 BYTES("\x41\x2d\x41\x0e\x20\x9d\4\x9e\3")
/* push %rbp; mov %rsp, %rbp */
#define FRAME_POINTER_FRAME BYTES("\x41\x0e\x10\x86\2\x43\x0d\6")
#define SIGNED(address) (UINT64_C(0x003b) << 48 | (address))

TEST(aarch64_leaf_returns_by_the_link_register_and_signatures_come_off)
{
    for (int debug_frame = 0; debug_frame < 2; debug_frame++) {
        WORLD(world, EM_AARCH64, debug_frame);
        add_function(&world, INNER, SIGNED_FRAME_OF_32);
        add_function(&world, LEAF, BYTES(""));
        world.stack[1] = SIGNED(ROOT + 8);
        set(&world, SP, STACK);
        set(&world, LR, INNER + 0x20);
        expect(&world, UNWIND_ROOT, LEAF + 8, INNER + 0x1f, ROOT + 7);
        assert_int_equal(world.result.top, STACK + 32);
        /* Its link register is stale once a function has saved it, and signed just before that. */
        expect(&world, UNWIND_ROOT, INNER + 0x40, ROOT + 7);
        set(&world, LR, SIGNED(ROOT + 16));
        expect(&world, UNWIND_ROOT, INNER + 4, ROOT + 15);
        /* A kernel with 39-bit addresses has longer signatures. */
        set(&world, LR, SIGNED(UINT64_C(0x1a5) << 39 | (ROOT + 16)));
        expect(&world, UNWIND_ROOT, INNER + 4, ROOT + 15);
    }
}

/* Words that make a walk go on: return addresses into each function, and frame pointers. */
static uint64_t likely_word(uint64_t *seed, size_t index)
{
    uint64_t kind = random_below(seed, 42);
    if (kind < 10)
        return STACK + 8 * (index + random_below(seed, 12)) - 16;
    if (kind >= 40)
        return GENERATED + 0x20;
    return kind < 14 ? ROOT + 8 : kind < 39 ? OUTER + 0x100 * (kind % 4) + 0x20 : 0;
}

/* Two functions with plain rows, a leaf, and one whose frame is found by a saved register. */
static void add_mixed_functions(struct world *world)
{
    if (world->machine == EM_AARCH64) {
        add_function(world, OUTER, BYTES("\x41\x0c\x1d\x10\x9d\2\x9e\1"));   /* CFA = x29 + 16 */
        add_function(world, INNER, BYTES("\x41\x0e\x20\x9d\4\x9e\3\x93\2")); /* saves x19 too */
        add_function(world, LEAF, BYTES("\x41\x0e\x10\x9e\2"));              /* saves x30 alone */
        add_function(world, BARE, BYTES("\x41\x0c\x13\x10\x9e\1"));          /* CFA = x19 + 16 */
    } else {
        add_function(world, OUTER, FRAME_POINTER_FRAME);
        add_function(world, INNER, BYTES("\x41\x0e\x20\x86\3\x83\2")); /* saves rbp, rbx */
        add_function(world, LEAF, BYTES(""));
        add_function(world, BARE, BYTES("\x41\x0c\3\x10")); /* CFA = rbx + 16 */
    }
    load(world);
    assert_true(unwind_table_row(world->table, OUTER + 0x20)->flags & ROW_PLAIN);
    assert_false(unwind_table_row(world->table, BARE + 0x20)->flags & ROW_PLAIN);
}

static void assert_same_stack(const struct unwind_result *a, const struct unwind_result *b)
{
    assert_int_equal(a->end, b->end);
    assert_int_equal(a->top, b->top);
    assert_int_equal(a->count, b->count);
    for (size_t i = 0; i < a->count; i++) {
        assert_int_equal(a->frames[i].pc, b->frames[i].pc);
        assert_int_equal(a->frames[i].sp, b->frames[i].sp);
        assert_int_equal(a->frames[i].fp, b->frames[i].fp);
    }
}

/* Now and then all is new; mostly a word or a register changes, as between two samples. */
static void change_thread(struct world *world, uint64_t *seed, int round)
{
    for (size_t i = 0; i < 64; i++)
        if (round % 16 == 0 || !random_below(seed, 40))
            world->stack[i] = likely_word(seed, i);
    for (unsigned i = 0; i < REGISTER_PC; i++)
        if (round % 16 == 0 || !random_below(seed, 6))
            set(world, i, STACK + 8 * random_below(seed, 6));
    set(world, REGISTER_PC, INNER + 0x20);
    world->request.max_depth = 3 + random_below(seed, 12);
    world->request.stack.size = 8 * (8 + random_below(seed, 56));
    world->request.jit = (enum jit_frames)(JIT_UNKNOWN + round / 16 % 3);
    world->request.code_version = world->request.jit;
}

TEST(plain_rows_and_reused_frames_agree_with_the_long_way)
{
    for (int arm = 0; arm < 2; arm++) {
        WORLD(world, arm ? EM_AARCH64 : EM_X86_64, false);
        add_mixed_functions(&world);
        cleanup(unwind_history_deinit) struct unwind_history history = {0};
        struct unwind_result quick;
        uint64_t seed = 11, deep = 0, reused = 0;
        for (int round = 0; round < 100000; round++) {
            change_thread(&world, &seed, round);
            world.hides_plain_rows = false;
            require(unwind(&world.request, &history, &quick));
            world.hides_plain_rows = true;
            world.request.code_version = 0;
            require(unwind(&world.request, &world.history, &world.result));
            assert_int_equal(world.result.reused, 0);
            assert_same_stack(&quick, &world.result);
            deep += quick.end == UNWIND_ROOT && quick.count > 3;
            reused += quick.reused > 1;
        }
        assert_true(deep > 500 && reused > 500);
    }
}

TEST(generated_code_is_followed_only_by_a_frame_pointer_that_is_shown_to_be_its_own)
{
    enum { CALLEE = GENERATED + 0x100, CALLER = GENERATED + 0x200 };
    WORLD(world, EM_X86_64, false);
    add_function(&world, LEAF, BYTES(""));
    world.stack[0] = CALLEE + 1;
    world.stack[9] = put_call(&world, ROOT + 8, OUTER);
    set(&world, RSP, STACK);
    set(&world, RBP, STACK + 64);
    world.request.jit = JIT_UNKNOWN;
    expect(&world, UNWIND_ROOT, LEAF, CALLEE, ROOT + 12);
    /* CALLER may own the record, and have called CALLEE; or an earlier call left this behind. */
    world.stack[4] = CALLER + 1;
    expect(&world, UNWIND_GENERATED, LEAF, CALLEE);
    world.request.jit = JIT_SAVES_FP;
    expect(&world, UNWIND_ROOT, LEAF, CALLEE, ROOT + 12);
    world.stack[3] = STACK + 64;
    expect(&world, UNWIND_GENERATED, LEAF, CALLEE);
    world.request.jit = JIT_KEEPS_FP;
    expect(&world, UNWIND_ROOT, LEAF, CALLEE, ROOT + 12);
    /* Even such a runtime's function starts without a frame. */
    set(&world, RSP, STACK + 32);
    expect(&world, UNWIND_GENERATED, CALLEE);
    set(&world, RSP, STACK + 24);
    expect(&world, UNWIND_GENERATED, CALLEE);
    /* And it may make room on the stack before it sets the frame pointer. */
    set(&world, RSP, STACK + 8);
    expect(&world, UNWIND_GENERATED, CALLEE);
    set(&world, RSP, STACK + 40);
    expect(&world, UNWIND_ROOT, CALLEE, ROOT + 12);
}

TEST(aarch64_caller_never_returns_by_a_stale_link_register)
{
    WORLD(world, EM_AARCH64, false);
    add_function(&world, INNER, BYTES(""));
    add_function(&world, LEAF, BYTES(""));
    set(&world, SP, STACK);
    set(&world, LR, INNER + 8);
    expect(&world, UNWIND_BAD_ROWS, LEAF, INNER + 7);
}

TEST(aarch64_signal_frame_needs_no_rows_and_restores_the_link_register)
{
    enum { SAVED = 32 / 8 + 312 / 8 };
    WORLD(world, EM_AARCH64, false);
    add_function(&world, INNER, SIGNED_FRAME_OF_32);
    add_function(&world, LEAF, BYTES(""));
    put_words(&world, BARE + 4, 0xd2801168, 0xd4000001);
    world.stack[1] = BARE + 4;
    world.stack[SAVED + LR] = ROOT + 8;
    world.stack[SAVED + SP] = STACK + 0x400;
    world.stack[SAVED + REGISTER_PC] = LEAF; /* its first instruction, not the end of INNER */
    set(&world, SP, STACK);
    expect(&world, UNWIND_ROOT, INNER + 0x40, BARE + 4, LEAF, ROOT + 7);
    set(&world, SP, STACK + 32);
    expect(&world, UNWIND_ROOT, BARE + 12, LEAF, ROOT + 7);
}

TEST(aarch64_finds_the_stack_pointer_again_after_generated_code)
{
    WORLD(world, EM_AARCH64, false);
    add_function(&world, OUTER, SIGNED_FRAME_OF_32);
    /* Each record lies at the bottom of a frame whose size nothing tells. */
    world.stack[0] = STACK + 80;
    world.stack[1] = GENERATED + 0x44;
    world.stack[10] = STACK + 240;
    world.stack[11] = put_call(&world, OUTER + 0x20, BARE);
    world.stack[31] = SIGNED(ROOT + 8);
    set(&world, SP, STACK);
    set(&world, FP, STACK);
    expect(&world, UNWIND_ROOT, GENERATED, GENERATED + 0x43, OUTER + 0x23, ROOT + 7);
}

TEST(aarch64_linkage_stubs_need_no_rows)
{
    WORLD(world, EM_AARCH64, false);
    /* stp x16, x30, [sp, #-16]!; adrp x16; ldr x17, [x16]; add x16, x16; br x17 */
    put_words(&world, BARE, 0xa9bf7bf0, 0x90000010, 0xf9400211, 0x91000210, 0xd61f0220);
    /* _init: nop; stp x29, x30, [sp, #-16]!; mov x29, sp; bl; ldp x29, x30, [sp], #16; ret */
    put_words(&world, OTHER_BARE, 0xd503201f, 0xa9bf7bfd, 0x910003fd, 0x94000010, 0xa8c17bfd,
              0xd65f03c0);
    set(&world, SP, STACK + 16);
    world.stack[3] = put_call(&world, ROOT + 8, BARE);
    set(&world, LR, world.stack[3]);
    for (uint64_t offset = 4; offset <= 16; offset += 4)
        expect(&world, UNWIND_ROOT, BARE + offset, ROOT + 11);
    world.stack[3] = put_call(&world, ROOT + 0x20, OTHER_BARE);
    set(&world, LR, world.stack[3]);
    expect(&world, UNWIND_ROOT, OTHER_BARE, ROOT + 0x23);
    set(&world, FP, STACK + 16);
    expect(&world, UNWIND_ROOT, OTHER_BARE + 12, ROOT + 0x23);
}

TEST(aarch64_leaf_without_rows_may_loop_but_not_call)
{
    WORLD(world, EM_AARCH64, false);
    /* 1: ldr w7, [x3]; tbnz w7, #0, 2f; isb; mrs x2, cntvct_el0; ret; 2: yield; b 1b */
    put_words(&world, BARE, 0xb9400067, 0x37000087, 0xd5033fdf, 0xd53be042, 0xd65f03c0, 0xd503203f,
              0x17fffffa);
    /* 1: cbnz x0, 1b; then ldp x0, x30, [x1], or bl; ret */
    put_words(&world, OTHER_BARE, 0xb5000000, 0xa9407820, 0xd65f03c0, 0xb5000000, 0x94000010,
              0xd65f03c0);
    set(&world, SP, STACK);
    set(&world, LR, put_call(&world, ROOT + 8, BARE));
    for (uint64_t offset = 0; offset <= 24; offset += 4)
        expect(&world, UNWIND_ROOT, BARE + offset, ROOT + 11);
    expect(&world, UNWIND_NO_ROWS, OTHER_BARE);
    expect(&world, UNWIND_NO_ROWS, OTHER_BARE + 12);
}

TEST(aarch64_new_thread_does_not_inherit_its_creator)
{
    WORLD(world, EM_AARCH64, false);
    add_function(&world, LEAF, BYTES(""));
    put_words(&world, LEAF + 8, 0xd4000001);
    set(&world, SP, STACK);
    set(&world, LR, ROOT + 8);
    set(&world, X8, 220);
    set(&world, X0, 0);
    set(&world, X1, STACK);
    expect(&world, UNWIND_ROOT, LEAF + 12);
    set(&world, X1, 0); /* fork: the same stack */
    expect(&world, UNWIND_ROOT, LEAF + 12, ROOT + 7);
}

TEST(expressions_and_saved_registers_give_the_frame)
{
    WORLD(world, EM_X86_64, false);
    /* CFA = *(rsp + 16) + 8, as in OpenSSL's assembly; rbx is saved at CFA - 16. */
    add_function(&world, LEAF, BYTES("\x0f\5\x77\x10\6\x23\x08\x83\2"));
    add_function(&world, INNER, BYTES("\x0c\3\x20")); /* CFA = rbx + 32 */
    world.stack[2] = STACK + 80;
    world.stack[9] = STACK + 160;
    world.stack[10] = INNER + 9;
    world.stack[23] = ROOT + 9;
    set(&world, RSP, STACK);
    set(&world, RBX, 1);
    expect(&world, UNWIND_ROOT, LEAF, INNER + 8, ROOT + 8);
    world.request.stack.size = 23 * 8;
    expect(&world, UNWIND_PAST_COPY, LEAF, INNER + 8);
    world.request.max_depth = 1;
    expect(&world, UNWIND_TOO_DEEP, LEAF);
}

TEST(a_popped_register_is_kept_when_the_copy_lacks_the_red_zone)
{
    WORLD(world, EM_X86_64, false);
    add_function(&world, LEAF, BYTES("\x86\2"));
    add_function(&world, INNER, FRAME_POINTER_FRAME);
    world.stack[0] = INNER + 9;
    world.stack[5] = ROOT + 9;
    set(&world, RSP, STACK);
    set(&world, RBP, STACK + 32);
    expect(&world, UNWIND_ROOT, LEAF, INNER + 8, ROOT + 8);
}

TEST(rows_that_loop_or_make_no_sense_end_the_stack)
{
    static const struct {
        const char *program;
        size_t size;
    } cases[] = {
        {BYTES("\x0f\3\x2f\xfd\xff")}, /* an expression that jumps to itself */
        {BYTES("\x0f\3\x31\x30\x1b")}, /* that divides by zero */
        {BYTES("\x0b")},               /* restores a state that was never remembered */
        {BYTES("\x0c\x7f\x08")},       /* a CFA in a register that does not exist */
        {BYTES("\x3f")},               /* no instruction */
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        WORLD(world, EM_X86_64, false);
        add_function(&world, LEAF, cases[i].program, cases[i].size);
        world.stack[0] = ROOT + 9;
        set(&world, RSP, STACK);
        expect(&world, UNWIND_BAD_ROWS, LEAF);
    }
}

TEST(the_kernels_chain_goes_on_past_the_copy_only_through_frames_that_keep_it)
{
    WORLD(world, EM_X86_64, false);
    add_function(&world, OUTER, BYTES(""));
    add_function(&world, INNER, FRAME_POINTER_FRAME);
    add_function(&world, LEAF, BYTES(""));
    uint64_t chain[] = {LEAF, INNER + 0x21, INNER + 0x31, ROOT + 9};
    world.stack[0] = INNER + 0x11; /* the chain skips this caller of a leaf with no frame */
    world.stack[2] = STACK + 0x4000;
    world.stack[3] = chain[1];
    world.request.chain = chain;
    world.request.chain_depth = ARRAY_SIZE(chain);
    set(&world, RSP, STACK);
    set(&world, RBP, STACK + 16);
    expect(&world, UNWIND_ROOT, LEAF, INNER + 0x10, INNER + 0x20, INNER + 0x30, ROOT + 8);
    assert_int_equal(world.result.top, 0);
    chain[2] = OUTER + 9;
    expect(&world, UNWIND_PAST_COPY, LEAF, INNER + 0x10, INNER + 0x20, OUTER + 8);
    chain[1]++; /* not a walk of this stack */
    expect(&world, UNWIND_PAST_COPY, LEAF, INNER + 0x10, INNER + 0x20);
}

TEST(code_without_rows_is_followed_only_by_a_frame_pointer_of_its_own)
{
    WORLD(world, EM_X86_64, false);
    add_function(&world, OUTER, FRAME_POINTER_FRAME);
    put_code(&world, BARE, BYTES("\x55\x48\x89\xe5"));
    world.stack[5] = put_call(&world, ROOT + 8, BARE);
    set(&world, RSP, STACK);
    set(&world, RBP, STACK + 32);
    expect(&world, UNWIND_ROOT, BARE + 0x80, ROOT + 12);
    /* BARE has called a function that makes no frame. */
    world.stack[1] = put_call(&world, BARE + 0x20, OTHER_BARE);
    expect(&world, UNWIND_NO_ROWS, OTHER_BARE + 8);
    /* The record is that of OUTER. */
    world.stack[1] = 0;
    world.stack[5] = put_call(&world, ROOT + 8, OUTER);
    expect(&world, UNWIND_NO_ROWS, BARE + 0x80);
    /* What it holds is no return address. */
    world.stack[5] = ROOT + 0x40;
    expect(&world, UNWIND_NO_ROWS, BARE + 0x80);
    expect(&world, UNWIND_GENERATED, GENERATED);
}

TEST(damaged_tables_and_stacks_always_give_an_answer)
{
    uint64_t seed = 7, whole = 0;
    for (int round = 0; round < 2000; round++) {
        WORLD(world, round % 2 ? EM_X86_64 : EM_AARCH64, round % 3 == 0);
        char program[24];
        for (size_t i = 0; i < sizeof(program); i++)
            program[i] = (char)random_below(&seed, i % 3 ? 0x18 : 0x100);
        add_function(&world, INNER, program, random_below(&seed, sizeof(program)));
        add_function(&world, LEAF, BYTES(""));
        uint8_t *frames = (uint8_t *)world.frames.data;
        frames[random_below(&seed, world.frames.length)] ^= (uint8_t)(round % 4 ? 0 : round / 4);
        for (size_t i = 0; i < 0x100; i++) {
            world.text[BARE - TEXT + i] = (uint8_t)random_below(&seed, 0x100);
            world.stack[i] = random_below(&seed, 4) ? ROOT + random_below(&seed, 0x500)
                                                    : STACK + 8 * random_below(&seed, 300);
        }
        for (unsigned i = 0; i < REGISTER_PC; i++)
            set(&world, i, i == LR ? world.stack[0] : STACK + 8 * random_below(&seed, 200));
        run(&world, INNER + 4 * random_below(&seed, 0xc0));
        assert_in_range(world.result.count, 1, world.request.max_depth);
        if (world.result.end == UNWIND_ROOT && world.result.count > 1)
            whole++;
    }
    assert_true(whole > 100); /* or the damage would test little */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aarch64_leaf_returns_by_the_link_register_and_signatures_come_off),
        cmocka_unit_test(plain_rows_and_reused_frames_agree_with_the_long_way),
        cmocka_unit_test(
            generated_code_is_followed_only_by_a_frame_pointer_that_is_shown_to_be_its_own),
        cmocka_unit_test(aarch64_caller_never_returns_by_a_stale_link_register),
        cmocka_unit_test(aarch64_signal_frame_needs_no_rows_and_restores_the_link_register),
        cmocka_unit_test(aarch64_finds_the_stack_pointer_again_after_generated_code),
        cmocka_unit_test(aarch64_linkage_stubs_need_no_rows),
        cmocka_unit_test(aarch64_leaf_without_rows_may_loop_but_not_call),
        cmocka_unit_test(aarch64_new_thread_does_not_inherit_its_creator),
        cmocka_unit_test(expressions_and_saved_registers_give_the_frame),
        cmocka_unit_test(a_popped_register_is_kept_when_the_copy_lacks_the_red_zone),
        cmocka_unit_test(rows_that_loop_or_make_no_sense_end_the_stack),
        cmocka_unit_test(the_kernels_chain_goes_on_past_the_copy_only_through_frames_that_keep_it),
        cmocka_unit_test(code_without_rows_is_followed_only_by_a_frame_pointer_of_its_own),
        cmocka_unit_test(damaged_tables_and_stacks_always_give_an_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
