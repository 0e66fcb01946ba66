#include "agent/send/curl.h"

#include "agent/send/url.h"
#include "base/os/file.h"
#include "base/os/helper.h"
#include "capture/target/command.h"
#include "version.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { LARGEST_REPLY = 64 << 10 };

/* curl forgets these from one request to the next. */
static const char common_options[] = "silent\ngloboff\ninclude\nsuppress-connect-headers\n"
                                     "connect-timeout = 10\nmax-time = 60\nheader = \"Expect:\"\n"
                                     "user-agent = \"wick/" WICK_VERSION "\"\n";

struct error *curl_init(struct curl *curl, const char *url)
{
    TRY(url_check(url));
    size_t length = strlen(url);
    while (url[length - 1] == '/')
        length--;
    TRY_ALLOC(curl->url = strndup(url, length));
    if (!find_helper("curl", curl->program))
        return error_create(ERROR_UNSUPPORTED,
                            "profiles are sent with curl, which is not in PATH; install the "
                            "package curl");
    return NULL;
}

void curl_deinit(struct curl *curl)
{
    free(TAKE(curl->url));
}

int memory_file(const struct buffer *contents)
{
    cleanup_close int fd = memfd_create("wick-agent", MFD_CLOEXEC);
    int number = fd < 0 ? errno : write_all(fd, contents->data, contents->length);
    errno = number;
    return number ? -1 : take_fd(&fd);
}

static void append_option(struct buffer *config, const char *name, const char *start,
                          const char *end)
{
    buffer_printf(config, "%s = \"", name);
    for (; *start; start++) {
        if (*start == '"' || *start == '\\')
            buffer_append_byte(config, '\\');
        buffer_append_byte(config, *start);
    }
    buffer_printf(config, "%s\"\n", end);
}

static void write_config(const struct curl *curl, const struct headers *headers,
                         const struct batch *batch, struct buffer *config)
{
    /* With TLS, the requests may share one HTTP/2 connection, which is worth waiting for. */
    buffer_printf(config, "parallel\nno-progress-meter\n%s",
                  strncasecmp(curl->url, "http:", 5) == 0 ? "parallel-immediate\n" : "");
    for (size_t i = 0; i < batch->count; i++) {
        const struct transfer *transfer = &batch->transfers[i];
        const char *path = transfer->protocol->path;
        buffer_printf(config, "%s%s", i ? "next\n" : "", common_options);
        append_option(config, "url", curl->url, ends_with(curl->url, path) ? "" : path);
        for (const char *const *header = transfer->protocol->headers; *header; header++)
            append_option(config, "header", *header, "");
        vector_for_each (header, &headers->lines)
            append_option(config, "header", *header, "");
        append_option(config, "data-binary", "@", descriptor_path(transfer->body).text);
        append_option(config, "output", descriptor_path(transfer->answer).text, "");
        buffer_printf(config, "write-out = \"\\n<%zu> %%{errormsg}\\n\"\n", i);
    }
}

/* In a process group of its own, so that a Ctrl-C does not cut a request short. */
static int spawn(const struct curl *curl, struct batch *batch, int input)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGXFSZ);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&files);
    int number = posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO)
                     ?: posix_spawn_file_actions_adddup2(&files, batch->messages, STDOUT_FILENO)
                     ?: posix_spawn_file_actions_adddup2(&files, batch->messages, STDERR_FILENO);
    /* Onto its own number, a descriptor merely stays open in the child. */
    for (size_t i = 0; i < batch->count && !number; i++) {
        const struct transfer *transfer = &batch->transfers[i];
        number =
            posix_spawn_file_actions_adddup2(&files, transfer->body, transfer->body)
                ?: posix_spawn_file_actions_adddup2(&files, transfer->answer, transfer->answer);
    }
    static const char *const words[] = {"curl", "--disable", "--config", "-", NULL};
    number = number
                 ?: posix_spawn(&batch->pid, curl->program, &files, &attributes,
                                (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return number;
}

struct error *curl_start(const struct curl *curl, const struct headers *headers,
                         struct batch *batch)
{
    cleanup_buffer struct buffer config = {0};
    batch->pid = 0;
    batch->ended = -1;
    bool opened = (batch->messages = memory_file(&config)) >= 0;
    for (size_t i = 0; i < batch->count; i++)
        opened &= (batch->transfers[i].answer = memory_file(&config)) >= 0;
    int ends[2];
    if (!opened || pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(errno, "cannot run curl");
    cleanup_close int reader = ends[0];
    cleanup_close int writer = ends[1];
    write_config(curl, headers, batch, &config);
    TRY(buffer_check(&config));
    int number = spawn(curl, batch, reader);
    if (number || (batch->ended = open_pidfd(batch->pid)) < 0)
        return error_from_errno(number ?: errno, "cannot run %s", curl->program);
    close_pointer(&reader);
    /* A reply of any length must not fill the memory. curl starts once it has read its options. */
    prlimit(batch->pid, RLIMIT_FSIZE, &(struct rlimit){LARGEST_REPLY, LARGEST_REPLY}, NULL);
    write_all(writer, config.data, config.length);
    return NULL;
}

/* Closes it too. */
static void read_back(int *fd, struct buffer *text)
{
    if (*fd >= 0 && buffer_reserve(text, LARGEST_REPLY)) {
        ssize_t size = pread(*fd, text->data, LARGEST_REPLY, 0);
        text->length = (size_t)MAX(size, 0);
    }
    close_pointer(fd);
}

/* The line that curl printed for the INDEXth request, or else its first line of all. */
static void append_failure(const char *messages, size_t index, struct buffer *words)
{
    char mark[32];
    snprintf(mark, sizeof(mark), "\n<%zu> ", index);
    const char *line = strstr(messages, mark);
    line = line ? line + strlen(mark) : starts_with(messages, "curl") ? messages : "";
    buffer_append(words, line, strcspn(line, "\n"));
    if (!words->length)
        buffer_append_string(words, "no reply came");
}

void curl_finish(struct batch *batch)
{
    if (batch->pid) {
        kill(batch->pid, SIGKILL);
        waitpid(batch->pid, NULL, 0);
    }
    close_pointer(&batch->ended);
    cleanup_buffer struct buffer messages = {0}, answer = {0};
    read_back(&batch->messages, &messages);
    for (size_t i = 0; i < batch->count; i++) {
        struct transfer *transfer = &batch->transfers[i];
        buffer_clear(&answer);
        read_back(&transfer->answer, &answer);
        reply_read(&transfer->reply, transfer->protocol, buffer_string(&answer), answer.length);
        if (!transfer->reply.status)
            append_failure(buffer_string(&messages), i, &transfer->reply.words);
    }
}
