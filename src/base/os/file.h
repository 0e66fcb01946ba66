/* Whole reads and writes. For files that other users control, see object/untrusted.h. */
#pragma once

#include "base/buffer.h"

/* 0, or an errno. A closed pipe gives EPIPE and no signal. */
int write_all(int fd, const void *bytes, size_t length);

/* Appends all that FD gives. More than LIMIT bytes is an error, which calls the file NAME. */
must_check struct error *read_all(int fd, const char *name, size_t limit, struct buffer *contents);
must_check struct error *read_file(const char *path, size_t limit, struct buffer *contents);

/* The integer that starts a small file, such as a sysctl. */
bool read_integer_file(const char *path, long long *value);

/* A path in /proc that leads to whatever the descriptor does. */
struct descriptor_path {
    char text[40];
};
struct descriptor_path descriptor_path(int fd);
