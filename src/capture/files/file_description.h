/* What the eBPF programs tell wick of a file or a socket, from which wick words its name. */
#pragma once

#include <linux/types.h>

enum { FILE_PATH_LIMIT = 4096, SOCKET_ADDRESS_LIMIT = 112 };

enum file_kind {
    FILE_IN_FOLDER, /* it has a path, or had one */
    FILE_UNLISTED,  /* it never had one, as a pipe; its file system tells what it is */
    FILE_SOCKET,
};

/*
 * Text follows it. A file's is the parts of its path, the last first, each with a NUL. A socket's
 * is a struct sockaddr of the peer, or nothing.
 */
struct file_description {
    __u64 key;   /* by which messages refer to it; never 0 */
    __u64 inode; /* of an unlisted file, and of a Unix socket without an address */
    __u32 file_system;
    __u32 namespace; /* the inode number of its mount's namespace, or of its network's; or 0 */
    __u16 family, type, protocol;
    __u16 own_port; /* of a socket whose peer is not known */
    __u32 text_size;
    __u8 kind; /* enum file_kind */
    __u8 deleted;
    __u8 cut; /* the start of its path is missing */
    __u8 unused;
};
