/* Turning the bytes that a terminal sends into keys, mouse reports and answers. */
#pragma once

#include "base/util.h"

/* A key is a Unicode character, or one of these. */
enum key {
    KEY_TAB = '\t',
    KEY_ENTER = '\r',
    KEY_ESCAPE = 0x1b,
    KEY_BACKSPACE = 0x7f,
    KEY_UP = 0x110000,
    KEY_DOWN,
    KEY_RIGHT,
    KEY_LEFT,
    KEY_SHIFT_RIGHT,
    KEY_SHIFT_LEFT,
    KEY_HOME,
    KEY_END,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_BACK_TAB,
    KEY_F1,
};

#define KEY_CONTROL(letter) ((uint32_t)(letter)&0x1fU)

enum keystroke_kind {
    STROKE_NONE, /* a sequence that means nothing to us */
    STROKE_KEY,
    STROKE_PRESS, /* of the left button */
    STROKE_DRAG,
    STROKE_RELEASE,
    STROKE_RIGHT_PRESS,
    STROKE_HOVER,
    STROKE_WHEEL_UP,
    STROKE_WHEEL_DOWN,
    STROKE_BACKGROUND, /* the terminal says what its background is */
};

struct keystroke {
    enum keystroke_kind kind;
    uint32_t key;
    int x, y; /* counted from 0 */
    bool light;
};

/* No sequence is longer: with this many bytes, keystroke_decode always takes some. */
enum { SEQUENCE_MAX = 64 };

/*
 * Decodes what starts BYTES, of which there is at least one, and gives how many it took. That is 0
 * for the start of a sequence, unless FINAL says that no more will come.
 */
size_t keystroke_decode(const char *bytes, size_t length, bool final, struct keystroke *stroke);

/* Whether the key is a character that can be typed into a line. */
bool key_is_text(uint32_t key);
