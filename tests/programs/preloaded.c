/* preloaded MODE: does what a preloaded library could disturb or miss. See `main` for the modes. */
#include "own_frames.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { WAYS = 14, THREADS = 40, SMALL_STACK = 16 << 10, KEPT = 1 << 20 };

static void *volatile block;
static char *self;

static void expect(int truth)
{
    if (!truth)
        abort();
}

FRAME static void keep(size_t size)
{
    block = malloc(size);
    STAY();
}

FRAME static void churn(size_t size, long count)
{
    for (long i = 0; i < count; i++) {
        errno = EDOM;
        void *volatile brief = malloc(size);
        free(brief);
        expect(errno == EDOM);
    }
}

/* Prints all that it can learn of its surroundings. */
static void describe(char **environment)
{
    for (; *environment; environment++)
        puts(*environment);
    const Elf64_auxv_t *vector = (void *)(environment + 1);
    while (vector->a_type && vector->a_type != AT_PAGESZ)
        vector++;
    printf("page %lu\n", vector->a_un.a_val);
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            printf("fd %d\n", fd);
    char text[1 << 16];
    ssize_t size = read(open("/proc/self/environ", O_RDONLY | O_CLOEXEC), text, sizeof(text) - 1);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(text + at) + 1)
        if (text[at])
            printf("kernel %s\n", text + at);
    printf("error %d new %d children %d\n", !!dlerror(), !!dlsym(RTLD_DEFAULT, "_Znwm"),
           wait(NULL));
}

static void replace_self(int way, char **words)
{
    char *bare[] = {"ONLY=this", NULL};
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    if (way == 0)
        execve(self, words, bare);
    if (way == 1)
        execv(self, words);
    if (way == 2)
        execvp(strrchr(self, '/') + 1, words);
    if (way == 3)
        execvpe(self, words, bare);
    if (way == 4)
        execl(self, words[0], words[1], words[2], NULL);
    if (way == 5)
        execle(self, words[0], words[1], words[2], NULL, bare);
    if (way == 6)
        execlp(self, words[0], words[1], words[2], NULL);
    if (way == 7)
        fexecve(open(self, O_RDONLY | O_CLOEXEC), words, environ);
    if (way == 8 && !clearenv())
        execv(self, words);
    _exit(1);
}

/* The program that it starts keeps KEPT + (1 << WAY) bytes. */
static void start_by(int way)
{
    char number[8], command[4200];
    snprintf(number, sizeof(number), "%d", way);
    snprintf(command, sizeof(command), "'%s' child %d", self, way);
    char *words[] = {self, "child", number, NULL};
    pid_t pid = 0;
    int status = 0;
    if (way <= 8 && !(pid = fork()))
        replace_self(way, words);
    if (way == 9 && !(pid = vfork())) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        execv(self, words);
        _exit(1);
    }
    if (way == 10)
        expect(!posix_spawn(&pid, self, NULL, NULL, words, environ));
    if (way == 11)
        expect(!posix_spawnp(&pid, strrchr(self, '/') + 1, NULL, NULL, words, environ));
    if (way == 12)
        status = system(command); // NOLINT(cert-env33-c)
    if (way == 13)
        status = pclose(popen(command, "w")); // NOLINT(cert-env33-c)
    expect((!pid || waitpid(pid, &status, 0) == pid) && !status);
}

FRAME static void as_child(const char *way)
{
    keep((size_t)KEPT + (1 << strtol(way, NULL, 10)));
    expect(!getenv("WICK_HEAP") && !strstr(getenv("LD_PRELOAD") ?: "", "/proc"));
}

static void *start_all(void *unused)
{
    errno = 0;
    expect(execl("/nonexistent", "none", NULL) < 0 && errno == ENOENT);
    for (int way = 0; way < WAYS; way++)
        start_by(way);
    return unused;
}

static void run_threads(void *(*run)(void *), size_t count, size_t stack)
{
    pthread_t threads[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack); /* refused where the least is more */
    for (size_t i = 0; i < count; i++)
        expect(!pthread_create(&threads[i], &attributes, run, NULL));
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

FRAME static void *in_thread(void *unused)
{
    churn(100, 2000);
    keep(KEPT);
    STAY();
    return unused;
}

FRAME static void on_fibre(void)
{
    keep(KEPT);
    STAY();
}

FRAME static void under_large_frame(void)
{
    volatile char large[600000];
    large[0] = 0;
    keep(KEPT + large[0]);
    STAY();
}

/* Holds 7.4 MB at the end of each round. Its chunks are as large as the many copies of its list. */
FRAME static void run_rounds(void)
{
    enum { CHUNKS = 8, CHUNK = 450000, PIECES = 3000, PIECE = 1000, LIST = 800000 };
    static void *volatile held[CHUNKS + PIECES];
    for (int round = 0; round < 300; round++) {
        void *list = NULL;
        for (size_t size = 1000; size <= LIST; size += 1000)
            expect((list = realloc(list, size)) != NULL);
        for (size_t i = 0; i < CHUNKS + PIECES; i++) {
            keep(i < CHUNKS ? CHUNK : PIECE);
            held[i] = block;
        }
        for (size_t i = 0; i < CHUNKS + PIECES; i++)
            free(held[i]);
        free(list);
    }
}

static void ignore(int signal)
{
    (void)signal;
}

#ifdef __GLIBC__
enum { PIECE_OF_STACK = 64 << 10 };

static void run_fibre(char *stack)
{
    ucontext_t fibre, back;
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = PIECE_OF_STACK};
    fibre.uc_link = &back;
    makecontext(&fibre, on_fibre, 0);
    swapcontext(&back, &fibre);
}

/* PIECES are a fibre's stack, other memory, and this thread's stack. */
static void *unmap_between_stacks(void *pieces)
{
    run_fibre(pieces);
    munmap((char *)pieces + PIECE_OF_STACK, PIECE_OF_STACK);
    run_fibre(pieces);
    return NULL;
}
#endif

static void use_odd_stacks(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    run_threads(in_thread, THREADS, SMALL_STACK);
    under_large_frame();
#ifdef __GLIBC__
    /* Memory that can't be read follows its stack. */
    char *stack = mmap(NULL, 256 << 10, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, PIECE_OF_STACK, PROT_READ | PROT_WRITE);
    run_fibre(stack);
    mprotect(stack, 256 << 10, PROT_READ | PROT_WRITE);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack + (128 << 10), 128 << 10);
    expect(!pthread_create(&thread, &attributes, unmap_between_stacks, stack));
    pthread_join(thread, NULL);
#endif
}

/* From here on, any system call but read, write and exit is fatal. */
static void confine(void)
{
    churn(5000, 1);
    expect(!prctl(PR_SET_SECCOMP, 1));
    churn(5000, 100000);
    syscall(SYS_exit, 0);
}

/* Says its pid. For each byte of input it allocates more than the channel holds, and answers. */
FRAME static void serve(void)
{
    volatile char large[100000];
    printf("%d\n", getpid());
    for (char byte; !fflush(stdout) && read(0, &byte, 1) == 1;) {
        large[0] = byte;
        churn(KEPT + large[0], 1000);
        expect(!system("true")); // NOLINT(cert-env33-c)
        puts("done");
    }
}

/* As a wild pointer might. */
static void overwrite_channel(void)
{
    char line[512], *start = NULL, *end = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof(line), maps))
        if (strstr(line, "memfd:wick-heap ") && sscanf(line, "%p-%p", &start, &end) == 2)
            break;
    expect(start != NULL);
    /* The first page has the settings, with which it would only switch itself off. */
    for (char *byte = start + 4096; byte < start + (2 << 20); byte++)
        *byte = (char)((byte - start) % 7 ? 0 : random());
    churn(KEPT, 100);
}

int main(int count, char **words, char **environment)
{
    self = words[0];
    const char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "describe"))
        describe(environment);
    if (!strcmp(mode, "child"))
        as_child(words[2]);
    if (!strcmp(mode, "guest")) {
        under_large_frame();
        run_threads(in_thread, 2, 256 << 10);
        start_by(9);
        start_by(10);
    }
    if (!strcmp(mode, "start"))
        run_threads(start_all, 1, (size_t)2 * SMALL_STACK);
    if (!strcmp(mode, "stacks"))
        use_odd_stacks();
    if (!strcmp(mode, "confine"))
        confine();
    if (!strcmp(mode, "lock")) {
        keep(1000);
        printf("%d\n", mlockall(MCL_CURRENT));
        free(block);
        churn(5000, 1000);
    }
    if (!strcmp(mode, "serve"))
        serve();
    if (!strcmp(mode, "overwrite"))
        overwrite_channel();
    if (!strcmp(mode, "rounds"))
        run_rounds();
    if (!strcmp(mode, "storm")) {
        keep(KEPT);
        churn(3000, 5000000);
    }
    return 0;
}
