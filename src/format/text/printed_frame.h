/* One frame as a tracer prints it, taken apart. Each tool prints some of these parts. */
#pragma once

#include "format/stream/span.h"
#include "model/profile.h"

struct printed_frame {
    struct span symbol; /* without its offset; empty if the tool knew none */
    struct span module, file;
    uint32_t line;
    uint64_t address;     /* or 0 */
    enum frame_kind kind; /* FRAME_USER leaves it to the module and the address */
    bool inlined;
    bool has_offset;
    bool module_in_name; /* DTrace's "module`function" is the name that its users know */
    bool verbatim;       /* the symbol is the name, and is not to be demangled or shortened */
};

/* "[#N] [ADDRESS] [MODULE`]FUNCTION[+OFFSET][@FILE:LINE] [MODULE in brackets]", or an address. */
struct printed_frame printed_frame_parse(struct span text);

/* Removes the ":12" that ends TEXT, and sets the frame's file and line. False if it is not there.
 */
bool printed_frame_set_position(struct printed_frame *frame, struct span text);

enum frame_likeness {
    NOT_LIKE_A_FRAME,
    LIKE_A_NAME,  /* a bare name, as many other lines of text could be */
    LIKE_A_FRAME, /* a name with an address, an offset or a module */
};

enum frame_likeness frame_likeness_of(struct span text);

/* Python 3 prints bytes as b'text', and some versions of bcc's tools let it. Says if TEXT was so.
 */
bool drop_python_quotes(struct span *text);
