/* How long a machine instruction is, and where control goes from it. */
#pragma once

#include "base/util.h"

enum { LONGEST_CODE = 15 };

struct control_flow {
    size_t length;
    bool goes_on; /* to the next instruction, as after a call too */
    bool returns;
    uint64_t target; /* of a direct jump or branch, or 0 */
};

/* CODE lies at ADDRESS. False for what is not known for sure. */
bool decode_control_flow(unsigned machine, const uint8_t code[LONGEST_CODE], uint64_t address,
                         struct control_flow *flow);
