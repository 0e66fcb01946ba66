/*
 * Finds the functions that this library stands in for. dlsym can't be used: before glibc 2.34 it is
 * in a library that the program may lack, it allocates, and it changes what dlerror says.
 */
#pragma once

#include "capture/preload/bare.h"

/* Declares a function that the program calls as NAME. */
#define EXPORTED_AS(name) __asm__(name) __attribute__((visibility("default")))

struct definition {
    void *address;    /* NULL if there is none */
    uintptr_t object; /* the same for all that one library defines */
};

/* The definition that the program would have had without this library. */
struct definition find_next(const char *name);
/* A function of the vDSO, or NULL. */
void *find_in_vdso(const char *name);
/* From now on the loader passes over this library's NAME, as if it had none. */
void withdraw(const char *name);
