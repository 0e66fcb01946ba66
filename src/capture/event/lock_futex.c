#include "capture/event/lock_futex.h"

#include "symbol/code_file.h"

#include <linux/futex.h>

/* A Java method takes two frames: its own, and that of the code which runs it. */
enum { NEAREST_FRAMES = 24, FRAMES_IN_A_LOCK = 3, COMMAND_LOCK_PI2 = 13 };

/* Whose code holds the instruction that calls the kernel. */
enum library { BY_OTHER, BY_GLIBC, BY_MUSL, BY_SYSCALL_FUNCTION };

enum named_lock {
    NAMED_NOTHING,
    NAMED_MUTEX,
    NAMED_RWLOCK,
    NAMED_RUST_MUTEX,
    NAMED_RUST_READER,
    NAMED_RUST_WRITER,
    NAMED_PARKED,  /* its waiters sleep on something else, so which lock it is can't be told */
    NAMED_MONITOR, /* likewise */
    NAMED_IN_JAVA, /* likewise, if the thread is parked: it may also stop there for the JVM */
};

/* By a part of a function's name. The one nearest the leaf counts. */
static const struct lock_function {
    const char *part;
    enum named_lock lock;
    const char *family;
} lock_functions[] = {
    {"", NAMED_NOTHING},
    {"pthread_mutex_lock", NAMED_MUTEX},
    {"pthread_mutex_timedlock", NAMED_MUTEX},
    {"pthread_mutex_clocklock", NAMED_MUTEX},
    {"pthread_rwlock_rdlock", NAMED_RWLOCK},
    {"pthread_rwlock_wrlock", NAMED_RWLOCK},
    {"pthread_rwlock_timed", NAMED_RWLOCK},
    {"pthread_rwlock_clock", NAMED_RWLOCK},
    {"::lock_contended", NAMED_RUST_MUTEX},
    {"::read_contended", NAMED_RUST_READER},
    {"::write_contended", NAMED_RUST_WRITER},
    {"RawMutex::lock_slow", NAMED_PARKED, "[parking_lot locks]"},
    {"RawMutex>::lock_slow", NAMED_PARKED, "[parking_lot locks]"},
    {"raw_rwlock::RawRwLock", NAMED_PARKED, "[parking_lot locks]"},
    {"__shared_mutex_base::lock", NAMED_PARKED, "[libc++ shared mutexes]"},
    {"::__1::timed_mutex::", NAMED_PARKED, "[libc++ timed mutexes]"},
    {"::__1::recursive_timed_mutex::", NAMED_PARKED, "[libc++ timed mutexes]"},
    {"ObjectMonitor::enter", NAMED_MONITOR, "[Java monitors]"},
    {"ObjectMonitor::EnterI", NAMED_MONITOR, "[Java monitors]"},
    {"ObjectMonitor::ReenterI", NAMED_MONITOR, "[Java monitors]"},
    {"ObjectMonitor::reenter", NAMED_MONITOR, "[Java monitors]"},
    {"concurrent.locks.ReentrantLock", NAMED_IN_JAVA, "[java.util.concurrent locks]"},
    {"concurrent.locks.ReentrantReadWriteLock", NAMED_IN_JAVA, "[java.util.concurrent locks]"},
};

/* What a stack says. */
struct caller {
    uint8_t library;  /* enum library */
    uint8_t function; /* a row of lock_functions */
    bool spins;       /* what called syscall() has no name, and spins before it sleeps */
    bool is_parked;   /* by Java's LockSupport */
    bool is_java, is_unknown;
};

void futex_callers_deinit(struct futex_callers *callers)
{
    map_deinit(&callers->by_stack);
    buffer_deinit(&callers->name);
}

/* In a program without symbols: how glibc's syscall() moves its last argument, and calls. */
static bool ends_syscall_function(struct object *object, uint64_t address)
{
#ifdef __x86_64__
    static const uint8_t ending[] = {0x4c, 0x8b, 0x4c, 0x24, 0x08, 0x0f, 0x05};
#else
    static const uint8_t ending[] = {0xe6, 0x03, 0x07, 0xaa, 0x01, 0x00, 0x00, 0xd4};
#endif
    uint8_t code[2 * sizeof(ending)];
    return object_read(object, address + 1 - sizeof(ending) - sizeof(uint32_t), code,
                       sizeof(code)) &&
           memmem(code, sizeof(code), ending, sizeof(ending));
}

static enum library library_of(const struct code_file *file, uint64_t address, const char *name)
{
    uint64_t needed;
    if (file->go)
        return BY_OTHER;
    if (string_equal(name, "syscall") || ends_syscall_function(file->object, address))
        return BY_SYSCALL_FUNCTION;
    /* glibc puts that note in itself, and in each program that is linked with it. */
    if (object_has_section(file->object, ".note.ABI-tag"))
        return BY_GLIBC;
    return elf_dynamic_value(file->object, DT_NEEDED, &needed) ? BY_OTHER : BY_MUSL;
}

/* Rust's locks spin for a moment in the small function that then sleeps. Its other waits don't. */
static bool is_small_and_spins(struct code_file *file, uint64_t address)
{
#ifdef __x86_64__
    static const uint8_t hint[] = {0xf3, 0x90}; /* pause */
#else
    static const uint8_t hint[] = {0xdf, 0x3f, 0x03, 0xd5}; /* isb */
#endif
    uint8_t code[1024];
    uint64_t start, end;
    return code_file_function_range(file, address, &start, &end) && end - start <= sizeof(code) &&
           object_read(file->object, start, code, end - start) &&
           memmem(code, end - start, hint, sizeof(hint));
}

static void study_name(const char *name, size_t depth, struct caller *caller)
{
    caller->is_parked |= strstr(name, "concurrent.locks.LockSupport.park") != NULL;
    for (size_t i = 1; i < ARRAY_SIZE(lock_functions) && !caller->function; i++) {
        const struct lock_function *row = &lock_functions[i];
        if ((row->family || depth <= FRAMES_IN_A_LOCK) &&
            (row->lock != NAMED_IN_JAVA || caller->is_parked) && strstr(name, row->part))
            caller->function = (uint8_t)i;
    }
}

/* Takes in the frame at DEPTH from the leaf. It is named here, since the profile's names come
 * later. */
static struct error *study_frame(struct futex_callers *callers, struct location location,
                                 size_t depth, struct caller *caller)
{
    struct recording *recording = callers->recording;
    const struct profile *profile = recording->profile;
    struct code_file *file;
    uint64_t address;
    TRY(ingest_find_code(recording->ingest, &location, &file, &address));
    buffer_clear(&callers->name);
    if (file)
        code_file_append_name(file, address, &callers->name);
    const char *name = buffer_string(&callers->name);
    const char *module = profile_module_name(profile, location.module);
    study_name(name, depth, caller);
    /* A runtime names its frames at once. A lock's methods are soon inlined into their caller. */
    for (size_t i = file ? 0 : location.frame_count; i--;)
        study_name(profile_string(profile, profile->frames.items[location.first_frame + i].name),
                   depth, caller);
    caller->is_java |= string_equal(module, "libjvm.so");
    if (!file && depth == 0) {
        caller->is_unknown = true;
        set_problem(recording, "unknown waits", NULL, "the event off-cpu shows all waits",
                    "lock may lack some waits, since the code that made them could not be read");
    }
    if (file && depth == 0)
        caller->library = (uint8_t)library_of(file, address, name);
    if (file && depth == 1 && !*name)
        caller->spins = is_small_and_spins(file, address);
    if (file && file->go)
        set_problem(
            recording, "unseen locks", "Go",
            "take a mutex profile with runtime/pprof, which wick can open",
            "the target runs Go, and lock does not see waits for sync.Mutex or sync.RWMutex");
    else if (starts_with(module, "python") || starts_with(module, "libpython"))
        set_problem(recording, "unseen locks", "Python",
                    "the event off-cpu shows all waits, and who ended them",
                    "the target runs Python, and lock does not see waits for the GIL or the locks "
                    "of threading");
    return buffer_check(&callers->name);
}

static struct error *find_caller(struct futex_callers *callers, uint32_t stack,
                                 struct caller *caller)
{
    const struct profile *profile = callers->recording->profile;
    if (callers->epoch != profile->epoch)
        map_deinit(&callers->by_stack);
    callers->epoch = profile->epoch;
    const uint64_t *known = map_find(&callers->by_stack, stack);
    uint64_t packed = known ? *known : 0;
    memcpy(caller, &packed, sizeof(*caller));
    if (known)
        return NULL;
    for (uint32_t at = stack, depth = 0; at && depth < NEAREST_FRAMES; depth++) {
        struct stack row = profile->stacks.items[at];
        TRY(study_frame(callers, profile->locations.items[row.location], depth, caller));
        at = row.parent;
    }
    memcpy(&packed, caller, sizeof(*caller));
    TRY_ALLOC(map_set(&callers->by_stack, stack, packed));
    return NULL;
}

/* A futex, with its neighbours: word[0] is its value. */
struct futex {
    uint64_t address;
    const uint32_t *word;
    unsigned command;
    bool is_private;
};

static struct futex_verdict lock_at(uint64_t address)
{
    return (struct futex_verdict){FUTEX_IS_LOCK, address};
}

static struct futex_verdict mutex_at(uint64_t address)
{
    return (struct futex_verdict){FUTEX_IS_LOCK, address, .always_wakes = true};
}

static bool inherits_priority(const struct futex *futex)
{
    return futex->command == FUTEX_LOCK_PI || futex->command == COMMAND_LOCK_PI2;
}

/*
 * glibc's read-write lock is these words: the readers with three flags, a count of writers, the
 * phase's futex, the writers' futex, and two that stay 0. Gives the index of the one waited on.
 */
static unsigned glibc_rwlock_word(const struct futex *futex)
{
    return futex->address % 8 ? 3 : futex->word[0] <= 3 ? 2 : 0;
}

/* A condition variable has 8 for each waiter where this lock has its count of writers. */
static bool is_glibc_rwlock(const struct futex *futex)
{
    enum { WRITE_PHASE = 1, WRITE_LOCKED = 2, READERS_WAIT = 4, ONE_CONDITION_WAITER = 8 };
    const uint32_t *word = futex->word;
    switch (glibc_rwlock_word(futex)) {
    case 3:
        return word[0] == 3 && word[-1] <= 3 && word[-2] < ONE_CONDITION_WAITER && !word[1] &&
               !word[2];
    case 2:
        return (word[0] == 3 || (word[0] == 2 && word[1] & 1)) && word[1] <= 3 &&
               word[-1] < ONE_CONDITION_WAITER && !word[2] && !word[3];
    default:
        return word[0] % 8 == (WRITE_LOCKED | READERS_WAIT) && word[2] <= 2 && word[3] <= 3 &&
               word[3] & 1;
    }
}

/* glibc's locks wait on the value 2, and a robust mutex on its owner's id with a flag. */
static struct futex_verdict judge_glibc(const struct futex *futex, enum named_lock named)
{
    enum { CONTENDED = 2, MOST_TIDS = 1 << 22, MOST_USERS = 1 << 14, SHARED = 128 };
    const uint32_t *word = futex->word;
    if (inherits_priority(futex))
        return lock_at(futex->address);
    if (named == NAMED_MUTEX)
        return mutex_at(futex->address);
    if (futex->command == FUTEX_WAIT) {
        /* So does a barrier for two in its second round: arrivals, round, count, sharing. */
        bool is_barrier = word[-1] - 3 <= 1 && word[1] == 2 && !(word[2] & ~(unsigned)SHARED);
        bool is_mutex = word[0] == CONTENDED ? !is_barrier : word[0] & FUTEX_WAITERS;
        return is_mutex ? mutex_at(futex->address) : (struct futex_verdict){0};
    }
    if (named == NAMED_RWLOCK || is_glibc_rwlock(futex))
        return lock_at(futex->address - glibc_rwlock_word(futex) * sizeof(*word));
    /* A mutex with a time limit: the lock, its depth, its owner and its users. */
    if ((word[0] == CONTENDED || word[0] & FUTEX_WAITERS) && !(futex->address % 8) &&
        word[2] - 1 < MOST_TIDS && word[3] - 1 < MOST_USERS)
        return mutex_at(futex->address);
    return (struct futex_verdict){0};
}

/*
 * musl's locks set the highest bit when they have waiters, and those of stdio the next. So does a
 * semaphore, whose third word says that it is private where a read-write lock's says that it isn't.
 */
static struct futex_verdict judge_musl(const struct futex *futex)
{
    enum { CONDITION_WAITS = 2, STDIO_WAITERS = 1 << 30, FLAG = 128, MUTEX_TYPES = 256 };
    const uint32_t *word = futex->word;
    if (inherits_priority(futex))
        return lock_at(musl_mutex_at(futex->address));
    if (word[0] == CONDITION_WAITS)
        return (struct futex_verdict){FUTEX_MAY_MOVE};
    bool is_semaphore = word[0] == FUTEX_WAITERS ||
                        (word[0] == UINT32_MAX && word[2] == (futex->is_private ? FLAG : 0));
    if (word[0] < STDIO_WAITERS || is_semaphore)
        return (struct futex_verdict){0};
    bool is_mutex = futex->address % 8 && word[-1] < MUTEX_TYPES && word[1];
    return lock_at(is_mutex ? musl_mutex_at(futex->address) : futex->address);
}

/* A RwLock is its state, whose two highest bits say who waits, and then the writers' futex. */
static enum named_lock guess_rust_lock(const struct futex *futex)
{
    enum { CONTENDED = 2, READERS_WAIT = 1 << 30, WRITE_LOCKED = READERS_WAIT - 1 };
    enum { MOST_READERS = 1 << 12 };
    uint32_t state = futex->word[-1], holders = state & WRITE_LOCKED;
    if (state >> 31 && (holders == WRITE_LOCKED || holders - 1 < MOST_READERS))
        return NAMED_RUST_WRITER;
    return futex->word[0] == CONTENDED     ? NAMED_RUST_MUTEX
           : futex->word[0] & READERS_WAIT ? NAMED_RUST_READER
                                           : NAMED_NOTHING;
}

static struct futex_verdict judge_by_address(const struct futex *futex, struct caller caller)
{
    enum named_lock named = lock_functions[caller.function].lock;
    if (caller.library == BY_GLIBC)
        return judge_glibc(futex, named);
    if (caller.library == BY_MUSL && futex->command != FUTEX_WAIT_BITSET)
        return judge_musl(futex);
    if (!named && caller.spins && futex->command == FUTEX_WAIT_BITSET && caller.library != BY_OTHER)
        named = guess_rust_lock(futex);
    if (named == NAMED_RUST_MUTEX)
        return mutex_at(futex->address);
    if (named == NAMED_RUST_WRITER)
        return lock_at(futex->address - sizeof(*futex->word));
    if (named == NAMED_RUST_READER || inherits_priority(futex))
        return lock_at(futex->address);
    return (struct futex_verdict){0};
}

struct error *judge_futex(struct futex_callers *callers, uint32_t stack,
                          const struct futex_waits_message *wait, struct futex_verdict *verdict)
{
    struct caller caller;
    TRY(find_caller(callers, stack, &caller));
    struct futex futex = {wait->address, &wait->words[WORDS_BEFORE_FUTEX],
                          wait->operation & (unsigned)FUTEX_CMD_MASK,
                          wait->operation & FUTEX_PRIVATE_FLAG};
    const char *family = lock_functions[caller.function].family;
    *verdict = family ? (struct futex_verdict){FUTEX_IS_LOCK, .family = family}
                      : judge_by_address(&futex, caller);
    verdict->polls = lock_functions[caller.function].lock == NAMED_MONITOR;
    verdict->may_serve_locks = caller.is_java || caller.is_unknown;
    return NULL;
}
