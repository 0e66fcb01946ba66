/* on_terminal LOG COMMAND...: runs it on a terminal of 160 by 50, keeping its last output in LOG.
 */
#include <fcntl.h>
#include <pty.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEPT_BYTES = 1 << 20 };

int main(int argc, char **argv)
{
    int terminal, status = 0, log = argc > 2 ? creat(argv[1], 0644) : -1;
    if (log < 0)
        return EXIT_FAILURE;
    pid_t child = forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 50, .ws_col = 160});
    if (child == 0) {
        setenv("TERM", "xterm-256color", 1);
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    char bytes[4096];
    for (ssize_t size; child > 0 && (size = read(terminal, bytes, sizeof(bytes))) > 0;) {
        if (lseek(log, 0, SEEK_CUR) > KEPT_BYTES && ftruncate(log, lseek(log, 0, SEEK_SET)) != 0)
            return EXIT_FAILURE;
        if (write(log, bytes, (size_t)size) < 0)
            return EXIT_FAILURE;
    }
    return wait(&status) < 0 || status != 0;
}
