/* What the eBPF program that names a kernel address is given, and fills in. */
#pragma once

#include <linux/types.h>

struct name_query {
    __u64 address;  /* or 0, for the address of `name` */
    char name[384]; /* "function", "function [module]", or the address in hexadecimal */
};
