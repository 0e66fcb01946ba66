/* Java's methods, by the address of HotSpot's Method: their names, files and lines. */
#pragma once

#include "base/hash.h"
#include "runtime/hotspot/jvm.h"

struct java_method {
    struct lifetime lifetime;
    struct memory_trail trail;
    uint64_t bytecodes; /* their address */
    uint32_t bytecode_size, lines_size;
    uint32_t serial; /* no other method of the process has had it */
    const char *file;
    const uint8_t *lines;
    char name[]; /* com.example.Parser.feed */
};

/* A zeroed one is empty. */
struct java_methods {
    struct map by_address;
    struct buffer text;
    uint32_t last_serial;
};

void java_methods_deinit(struct java_methods *methods);

/*
 * The method that lay at ADDRESS at the time of the sample, or NULL if that is not known. It lasts
 * until the next call. Unless it is 0, BYTECODE is an address that should lie in the method: one
 * that has been kept is read again if it does not.
 */
const struct java_method *java_method_at(struct java_methods *methods, struct jvm *jvm,
                                         uint64_t address, uint64_t bytecode);

/* The same, for a method that can't have been freed since ALIVE_FROM. */
const struct java_method *java_method_held_at(struct java_methods *methods, struct jvm *jvm,
                                              uint64_t address, uint64_t alive_from);

static inline bool java_method_holds(const struct java_method *method, uint64_t bytecode)
{
    return bytecode - method->bytecodes < method->bytecode_size;
}

#define NO_BYTECODE UINT32_MAX

/* Its frame at the bytecode with this INDEX. */
struct frame java_method_frame(const struct java_method *method, const struct jvm *jvm,
                               uint32_t index);
