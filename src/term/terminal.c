#include "term/terminal.h"

#include "base/clock.h"
#include "base/os/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>

/* The alternate screen, no cursor and no wrapping; then every mouse report, in SGR form. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[0m\033[H\033[2J\033[?7h\033[?25h\033[?1049l"
#define ENTER_MOUSE "\033[?1000h\033[?1002h\033[?1003h\033[?1006h"
#define LEAVE_MOUSE "\033[?1006l\033[?1003l\033[?1002l\033[?1000l"
#define ASK_BACKGROUND "\033]11;?\033\\"
#define BEGIN_UPDATE "\033[?2026h"
#define END_UPDATE "\033[?2026l"

/* How long the rest of a sequence may take. Esc by itself is a key, and must feel like one. */
#define ESCAPE_PATIENCE (8 * MILLISECOND)
#define SEQUENCE_PATIENCE (200 * MILLISECOND)

enum { SIZE_LIMIT = 2000, SIGNAL_STACK_BYTES = 1 << 16, CLASSIC_SIGNALS = 32 };

struct terminal {
    int fd, wakeup;
    struct abilities abilities;
    struct termios cooked;
    struct rectangle area;
    struct grid shown;
    struct buffer output;

    char input[4096];
    size_t input_start, input_end;
    uint64_t input_deadline; /* when a sequence that has begun counts as ended */

    /* Shared with the signal handlers. */
    atomic_bool entered;
    atomic_int end_signal;
    atomic_uint pending; /* a bit for each signal */
    uint32_t hooked;
    struct sigaction previous[CLASSIC_SIGNALS];
    bool has_signal_stack;
    char signal_stack[SIGNAL_STACK_BYTES];
};

static struct terminal *_Atomic signalled_terminal;

static int open_terminal(void)
{
    int fd = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
    /* A shell on a serial console often has no controlling terminal. */
    if (fd < 0 && isatty(STDOUT_FILENO) && (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR)
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    return fd;
}

bool terminal_is_usable(void)
{
    const char *term = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || (term && string_equal(term, "dumb")))
        return false;
    cleanup_close int fd = open_terminal();
    return fd >= 0;
}

/* Safe in a signal handler. */
static void send_text(struct terminal *terminal, const char *text)
{
    for (size_t left = strlen(text); left;) {
        ssize_t written = write(terminal->fd, text, left);
        if (written > 0) {
            text += written;
            left -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){terminal->fd, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            terminal->end_signal = SIGHUP;
            return;
        }
    }
}

static int dimension(int measured, const char *variable, int usual)
{
    const char *text = getenv(variable);
    long size = measured ? measured : text ? strtol(text, NULL, 10) : 0;
    return size > 0 ? (int)MIN(size, SIZE_LIMIT) : usual;
}

static void measure(struct terminal *terminal)
{
    struct winsize size = {0};
    ioctl(terminal->fd, TIOCGWINSZ, &size);
    terminal->area.width = dimension(size.ws_col, "COLUMNS", 80);
    terminal->area.height = dimension(size.ws_row, "LINES", 24);
    terminal_forget(terminal);
}

/* Ctrl-C and Ctrl-Z stay signals, so that they reach the whole of a pipeline. */
static void enter(struct terminal *terminal)
{
    struct termios raw = terminal->cooked;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
    raw.c_lflag |= ISIG;
    raw.c_iflag &= ~(tcflag_t)(ICRNL | INLCR | IXON | ISTRIP);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    tcsetattr(terminal->fd, TCSANOW, &raw);
    terminal->entered = true;
    send_text(terminal, terminal->abilities.xterm ? ENTER_SCREEN ENTER_MOUSE : ENTER_SCREEN);
    measure(terminal);
}

/* Safe in a signal handler. Unread mouse reports are dropped, or the shell would get them. */
static void leave(struct terminal *terminal)
{
    if (!atomic_exchange(&terminal->entered, false))
        return;
    send_text(terminal,
              terminal->abilities.xterm ? END_UPDATE LEAVE_MOUSE LEAVE_SCREEN : LEAVE_SCREEN);
    /* By now the shell may have taken the foreground back from a stopped pipeline. */
    sigset_t background, mask;
    sigemptyset(&background);
    sigaddset(&background, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &background, &mask);
    tcsetattr(terminal->fd, TCSAFLUSH, &terminal->cooked);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static void note_signal(int number)
{
    struct terminal *terminal = signalled_terminal;
    int saved = errno;
    if (number == SIGINT || number == SIGTERM || number == SIGHUP)
        terminal->end_signal = number;
    terminal->pending |= 1U << number;
    wakeup_send(terminal->wakeup);
    errno = saved;
}

/* The signal is blocked until this returns, and then meets whatever handled it before. */
static void die_of_signal(int number)
{
    struct terminal *terminal = signalled_terminal;
    leave(terminal);
    sigaction(number, &terminal->previous[number], NULL);
    raise(number);
}

static void hook(struct terminal *terminal, int number, void (*handler)(int), bool only_default)
{
    struct sigaction *previous = &terminal->previous[number];
    sigaction(number, NULL, previous);
    if (previous->sa_handler == SIG_IGN || (only_default && previous->sa_handler != SIG_DFL))
        return;
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigaction(number, &action, NULL);
    terminal->hooked |= 1U << number;
}

static void hook_signals(struct terminal *terminal)
{
    static const int noted[] = {SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGTSTP, SIGCONT};
    static const int crashes[] = {SIGSEGV, SIGABRT, SIGFPE, SIGILL};
    /* These kill only where the program has no use for them. */
    static const int others[] = {SIGBUS,  SIGQUIT, SIGTRAP, SIGSYS,  SIGPIPE,   SIGALRM, SIGUSR1,
                                 SIGUSR2, SIGXCPU, SIGXFSZ, SIGPROF, SIGVTALRM, SIGIO,   SIGPWR};
    signalled_terminal = terminal;
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE) {
        stack = (stack_t){.ss_sp = terminal->signal_stack, .ss_size = SIGNAL_STACK_BYTES};
        terminal->has_signal_stack = sigaltstack(&stack, NULL) == 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(noted); i++)
        hook(terminal, noted[i], note_signal, false);
    for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
        hook(terminal, crashes[i], die_of_signal, false);
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        hook(terminal, others[i], die_of_signal, true);
}

struct error *terminal_create(const struct abilities *abilities, bool ask_background,
                              struct terminal **result)
{
    cleanup(terminal_destroy_pointer) struct terminal *terminal = calloc(1, sizeof(*terminal));
    TRY_ALLOC(terminal);
    terminal->abilities = *abilities;
    terminal->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    terminal->fd = terminal->wakeup < 0 ? -1 : open_terminal();
    /* In the background, tcdrain stops the job until the shell has put its own modes away. */
    if (terminal->fd < 0 || tcdrain(terminal->fd) || tcgetattr(terminal->fd, &terminal->cooked))
        return error_from_errno(errno, "cannot use the terminal");
    hook_signals(terminal);
    enter(terminal);
    if (ask_background && abilities->xterm && abilities->colors != COLORS_NONE)
        send_text(terminal, ASK_BACKGROUND);
    *result = TAKE(terminal);
    return NULL;
}

void terminal_destroy(struct terminal *terminal)
{
    if (!terminal)
        return;
    leave(terminal);
    for (int number = 1; number < CLASSIC_SIGNALS; number++)
        if (terminal->hooked >> number & 1)
            sigaction(number, &terminal->previous[number], NULL);
    if (terminal->has_signal_stack)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    signalled_terminal = NULL;
    close_pointer(&terminal->fd);
    close_pointer(&terminal->wakeup);
    grid_deinit(&terminal->shown);
    buffer_deinit(&terminal->output);
    free(terminal);
}

static void suspend(struct terminal *terminal)
{
    struct sigaction ours;
    leave(terminal);
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
}

static bool serve_signals(struct terminal *terminal)
{
    wakeup_clear(terminal->wakeup);
    unsigned pending = atomic_exchange(&terminal->pending, 0);
    if (pending & 1U << SIGTSTP) {
        suspend(terminal);
        terminal->pending &= ~(1U << SIGCONT);
    }
    if (terminal->end_signal)
        return false;
    if (pending & (1U << SIGTSTP | 1U << SIGCONT))
        enter(terminal);
    else if (pending & 1U << SIGWINCH)
        measure(terminal);
    return pending != 0;
}

static void receive(struct terminal *terminal)
{
    size_t kept = terminal->input_end - terminal->input_start;
    memmove(terminal->input, terminal->input + terminal->input_start, kept);
    terminal->input_start = 0;
    terminal->input_end = kept;
    if (kept == sizeof(terminal->input))
        return;
    ssize_t count = read(terminal->fd, terminal->input + kept, sizeof(terminal->input) - kept);
    if (count <= 0) {
        if (count == 0 || (errno != EINTR && errno != EAGAIN))
            terminal->end_signal = SIGHUP;
        return;
    }
    terminal->input_end += (size_t)count;
    bool escape = terminal->input[terminal->input_end - 1] == KEY_ESCAPE;
    terminal->input_deadline = clock_now() + (escape ? ESCAPE_PATIENCE : SEQUENCE_PATIENCE);
}

bool terminal_wait(struct terminal *terminal, struct pollfd *others, size_t count, int timeout)
{
    struct pollfd all[TERMINAL_OTHERS_MAX + 2] = {{terminal->fd, POLLIN, 0},
                                                  {terminal->wakeup, POLLIN, 0}};
    memcpy(all + 2, others, count * sizeof(*others));
    if (terminal->input_start < terminal->input_end) {
        uint64_t now = clock_now(), deadline = MAX(terminal->input_deadline, now);
        int patience = (int)((deadline - now + MILLISECOND - 1) / MILLISECOND);
        timeout = timeout < 0 ? patience : MIN(timeout, patience);
    }
    poll(all, count + 2, timeout);
    memcpy(others, all + 2, count * sizeof(*others));
    /* A signal may have flushed the input that poll saw, and then a read would block. */
    if (all[1].revents || terminal->pending)
        return serve_signals(terminal);
    if (all[0].revents)
        receive(terminal);
    return false;
}

bool terminal_read(struct terminal *terminal, struct keystroke *stroke)
{
    if (terminal->input_start == terminal->input_end)
        return false;
    const char *bytes = terminal->input + terminal->input_start;
    size_t length = terminal->input_end - terminal->input_start;
    size_t taken = keystroke_decode(bytes, length, false, stroke);
    if (!taken && clock_now() >= terminal->input_deadline &&
        poll(&(struct pollfd){terminal->fd, POLLIN, 0}, 1, 0) == 0)
        taken = keystroke_decode(bytes, length, true, stroke);
    terminal->input_start += taken;
    return taken != 0;
}

int terminal_end_signal(const struct terminal *terminal)
{
    return terminal->end_signal;
}

struct rectangle terminal_area(const struct terminal *terminal)
{
    return terminal->area;
}

void terminal_forget(struct terminal *terminal)
{
    terminal->shown.width = 0;
}

struct error *terminal_show(struct terminal *terminal, const struct grid *grid)
{
    struct buffer *output = &terminal->output;
    bool xterm = terminal->abilities.xterm;
    buffer_clear(output);
    buffer_append_string(output, xterm ? BEGIN_UPDATE : "");
    size_t empty = output->length;
    if (terminal->shown.width != grid->width || terminal->shown.height != grid->height) {
        TRY_ALLOC(grid_reset(&terminal->shown, grid->width, grid->height));
        buffer_append_string(output, "\033[0m\033[H\033[2J");
    }
    grid_append_changes(&terminal->shown, grid, terminal->abilities.colors, output);
    if (output->length > empty && terminal->entered) {
        buffer_append_string(output, xterm ? END_UPDATE : "");
        send_text(terminal, buffer_string(output));
    }
    return buffer_check(output);
}
