#include "symbol/fetch/download.h"

#include "base/os/helper.h"
#include "object/object.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define PROGRAM "debuginfod-find"

bool downloads_are_wanted(void)
{
    const char *servers = secure_getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")];
}

/* Runs between fork and exec, where only system calls are safe. */
static _Noreturn void become_program(const char *path, const char *build_id, int output,
                                     pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && setpgid(0, 0) == 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
        dup2(null, STDERR_FILENO) >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execl(path, PROGRAM, "debuginfo", build_id, (char *)NULL);
    _exit(1);
}

struct error *download_start(const uint8_t *build_id, size_t size, struct download *download)
{
    char path[PATH_MAX];
    if (!find_helper(PROGRAM, path))
        return error_create(ERROR_NOT_FOUND, "DEBUGINFOD_URLS is set, but " PROGRAM
                                             " is missing; install the package debuginfod");
    struct build_id_text id = format_build_id(build_id, size);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_from_errno(errno, "cannot run " PROGRAM);
    cleanup_close int reader = ends[0];
    cleanup_close int writer = ends[1];
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return error_from_errno(errno, "cannot run " PROGRAM);
    if (pid == 0)
        become_program(path, id.text, writer, parent);
    *download = (struct download){.pid = pid, .output = take_fd(&reader)};
    return NULL;
}

bool download_has_ended(struct download *download)
{
    char bytes[PATH_MAX];
    ssize_t count = 0;
    while (download->path.length < PATH_MAX &&
           (count = read(download->output, bytes, sizeof(bytes))) > 0)
        buffer_append(&download->path, bytes, (size_t)count);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    download->path.length = strcspn(buffer_string(&download->path), "\n");
    return true;
}

void download_deinit(struct download *download)
{
    if (download->pid) {
        /* Only while it is still our child is the number certain to be its own. */
        if (waitpid(download->pid, NULL, WNOHANG) == 0) {
            kill(-download->pid, SIGKILL);
            kill(download->pid, SIGKILL);
            while (waitpid(download->pid, NULL, 0) < 0 && errno == EINTR)
                continue;
        }
        close(download->output);
    }
    buffer_deinit(&download->path);
    *download = (struct download){0};
}
