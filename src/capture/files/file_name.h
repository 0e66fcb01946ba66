/* Words the name of a file or a socket, from what the eBPF programs tell of it. */
#pragma once

#include "base/buffer.h"
#include "capture/files/file_description.h"

/*
 * Appends a name such as "/var/log/app.log", "pipe:[4711]" or "tcp 192.0.2.7:5432". Gives true if
 * the same name means something else in another namespace, as a path or a loopback address does.
 */
bool append_file_name(struct buffer *name, const struct file_description *file);
