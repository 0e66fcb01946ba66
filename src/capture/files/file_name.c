#include "capture/files/file_name.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

static const char *text_of(const struct file_description *file)
{
    return (const char *)(file + 1);
}

static void append_path(struct buffer *name, const struct file_description *file)
{
    const char *text = text_of(file);
    if (file->cut)
        buffer_append_string(name, "...");
    if (!file->text_size)
        buffer_append_byte(name, '/');
    for (size_t end = file->text_size; end;) {
        const char *before = memrchr(text, '\0', end - 1);
        size_t start = before ? (size_t)(before + 1 - text) : 0;
        buffer_append_byte(name, '/');
        buffer_append(name, text + start, end - 1 - start);
        end = start;
    }
    if (file->deleted)
        buffer_append_string(name, " (deleted)");
}

/* Much as /proc/PID/fd has them: "pipe:[4711]", "anon_inode:[eventfd]", "memfd:cache". */
static void append_unlisted(struct buffer *name, const struct file_description *file)
{
    size_t length = strnlen(text_of(file), file->text_size);
    if (file->file_system == ANON_INODE_FS_MAGIC)
        buffer_append_string(name, "anon_inode:");
    /* A file that was opened by its handle has the name "/". */
    if (file->file_system == PIPEFS_MAGIC || length <= 1)
        buffer_printf(name, "%s:[%llu]", file->file_system == PIPEFS_MAGIC ? "pipe" : "inode",
                      file->inode);
    else
        buffer_append(name, text_of(file), length);
}

static const char *internet_protocol(const struct file_description *socket)
{
    if (socket->type == SOCK_RAW)
        return "raw";
    switch (socket->protocol) {
    case IPPROTO_TCP:
        return "tcp";
    case IPPROTO_UDP:
        return "udp";
    case IPPROTO_MPTCP:
        return "mptcp";
    case IPPROTO_SCTP:
        return "sctp";
    case IPPROTO_ICMP:
    case IPPROTO_ICMPV6:
        return "icmp";
    default:
        return "ip";
    }
}

/* An IPv4 peer has one name, whichever kind of socket talks to it. */
static bool append_internet_socket(struct buffer *name, const struct file_description *socket)
{
    enum { MAPPED_AT = 12 };
    union {
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } peer = {0};
    memcpy(&peer, text_of(socket), MIN(sizeof(peer), socket->text_size));
    buffer_append_string(name, internet_protocol(socket));
    if (!socket->text_size) {
        if (socket->own_port && socket->type != SOCK_RAW)
            buffer_printf(name, " on port %u", socket->own_port);
        return true;
    }
    char text[INET6_ADDRSTRLEN];
    bool is_six = peer.six.sin6_family == AF_INET6, is_loopback;
    if (is_six && !IN6_IS_ADDR_V4MAPPED(&peer.six.sin6_addr)) {
        buffer_printf(name, " [%s]", inet_ntop(AF_INET6, &peer.six.sin6_addr, text, sizeof(text)));
        is_loopback = IN6_IS_ADDR_LOOPBACK(&peer.six.sin6_addr);
    } else {
        const uint8_t *address =
            is_six ? peer.six.sin6_addr.s6_addr + MAPPED_AT : (const uint8_t *)&peer.four.sin_addr;
        buffer_printf(name, " %s", inet_ntop(AF_INET, address, text, sizeof(text)));
        is_loopback = address[0] == IN_LOOPBACKNET;
    }
    if (socket->type != SOCK_RAW && peer.four.sin_port)
        buffer_printf(name, ":%u", ntohs(peer.four.sin_port));
    return is_loopback;
}

/* An abstract address starts with a NUL and may hold more. Each is shown as "@", as ss does. */
static bool append_unix_socket(struct buffer *name, const struct file_description *socket)
{
    size_t start = offsetof(struct sockaddr_un, sun_path);
    if (socket->text_size <= start) {
        buffer_printf(name, "unix socket:[%llu]", socket->inode);
        return false;
    }
    const char *path = text_of(socket) + start;
    size_t length = *path ? strnlen(path, socket->text_size - start) : socket->text_size - start;
    buffer_append_string(name, "unix ");
    for (size_t i = 0; i < length; i++)
        buffer_append_byte(name, path[i] ? path[i] : '@');
    return true;
}

static bool append_socket(struct buffer *name, const struct file_description *socket)
{
    static const char *const families[] = {[AF_NETLINK] = "netlink", [AF_PACKET] = "packet",
                                           [AF_CAN] = "can",         [AF_BLUETOOTH] = "bluetooth",
                                           [AF_ALG] = "alg",         [AF_VSOCK] = "vsock",
                                           [AF_XDP] = "xdp"};
    if (socket->family == AF_INET || socket->family == AF_INET6)
        return append_internet_socket(name, socket);
    if (socket->family == AF_UNIX)
        return append_unix_socket(name, socket);
    if (socket->family < ARRAY_SIZE(families) && families[socket->family])
        buffer_printf(name, "%s socket", families[socket->family]);
    else
        buffer_printf(name, "socket of family %u", socket->family);
    return false;
}

bool append_file_name(struct buffer *name, const struct file_description *file)
{
    if (file->kind == FILE_SOCKET)
        return append_socket(name, file);
    if (file->kind == FILE_UNLISTED)
        append_unlisted(name, file);
    else
        append_path(name, file);
    return file->kind == FILE_IN_FOLDER;
}
