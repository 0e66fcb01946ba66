#include "term/keys.h"

#include "base/text.h"

enum { PARAMETER_MAX = 9999 };

bool key_is_text(uint32_t key)
{
    return key < KEY_UP && key >= ' ' && !text_is_control(key);
}

static void set_key(struct keystroke *stroke, uint32_t key)
{
    *stroke = (struct keystroke){.kind = key ? STROKE_KEY : STROKE_NONE, .key = key};
}

static uint32_t key_of_letter(char letter, bool shifted)
{
    switch (letter) {
    case 'A':
        return KEY_UP;
    case 'B':
        return KEY_DOWN;
    case 'C':
        return shifted ? KEY_SHIFT_RIGHT : KEY_RIGHT;
    case 'D':
        return shifted ? KEY_SHIFT_LEFT : KEY_LEFT;
    case 'F':
        return KEY_END;
    case 'H':
        return KEY_HOME;
    case 'P':
        return KEY_F1;
    case 'Z':
        return KEY_BACK_TAB;
    default:
        return 0;
    }
}

static uint32_t key_of_number(int number)
{
    static const uint32_t keys[] = {
        [1] = KEY_HOME, [4] = KEY_END, [5] = KEY_PAGE_UP, [6] = KEY_PAGE_DOWN,
        [7] = KEY_HOME, [8] = KEY_END, [11] = KEY_F1,
    };
    return (size_t)number < ARRAY_SIZE(keys) ? keys[number] : 0;
}

/* CODE is xterm's: the button in bits 0 and 1, modifiers in 2 to 4, motion in 5, the wheel in 6. */
static void set_mouse(struct keystroke *stroke, int code, int column, int row, bool released)
{
    static const enum keystroke_kind kinds[][4] = {
        {STROKE_PRESS, STROKE_NONE, STROKE_RIGHT_PRESS, STROKE_RELEASE},
        {STROKE_DRAG, STROKE_NONE, STROKE_NONE, STROKE_HOVER},
        {STROKE_WHEEL_UP, STROKE_WHEEL_DOWN, STROKE_NONE, STROKE_NONE},
    };
    if (code < 0 || code / 32 >= (int)ARRAY_SIZE(kinds))
        return;
    enum keystroke_kind kind = kinds[code / 32][code % 4];
    if (released)
        kind = kind == STROKE_PRESS ? STROKE_RELEASE : STROKE_NONE;
    *stroke = (struct keystroke){.kind = kind, .x = MAX(column - 1, 0), .y = MAX(row - 1, 0)};
}

/* ESC [ parameters letter */
static size_t decode_control(const char *bytes, size_t length, struct keystroke *stroke)
{
    if (length > 2 && bytes[2] == 'M') { /* a terminal without SGR reports sends three raw bytes */
        const uint8_t *raw = (const uint8_t *)bytes;
        if (length < 6)
            return 0;
        set_mouse(stroke, raw[3] - ' ', raw[4] - ' ', raw[5] - ' ', false);
        return 6;
    }
    if (length > 2 && bytes[2] == '[') { /* the Linux console's function keys */
        if (length < 4)
            return 0;
        set_key(stroke, bytes[3] == 'A' ? KEY_F1 : 0);
        return 4;
    }
    int numbers[3] = {0};
    size_t count = 0;
    for (size_t at = 2; at < length; at++) {
        char byte = bytes[at];
        if (byte >= '0' && byte <= '9' && count < ARRAY_SIZE(numbers))
            numbers[count] = MIN(numbers[count] * 10 + (byte - '0'), PARAMETER_MAX);
        count += byte == ';';
        if (byte >= ' ' && byte < '@')
            continue;
        if (byte < '@' || byte > '~')
            return at;
        if (bytes[2] == '<' && (byte == 'M' || byte == 'm'))
            set_mouse(stroke, numbers[0], numbers[1], numbers[2], byte == 'm');
        else if (byte == '~')
            set_key(stroke, key_of_number(numbers[0]));
        else
            set_key(stroke, key_of_letter(byte, numbers[1] == 2));
        return at + 1;
    }
    return 0;
}

/* "11;rgb:RRRR/GGGG/BBBB", with one to four digits each. */
static void set_background(struct keystroke *stroke, const char *answer, size_t length)
{
    static const double weights[] = {0.299, 0.587, 0.114};
    char text[SEQUENCE_MAX + 1] = {0};
    memcpy(text, answer, length);
    char *next = strchr(text, ':');
    if (!starts_with(text, "11;rgb") || !next)
        return;
    double brightness = 0;
    for (size_t i = 0; i < ARRAY_SIZE(weights); i++) {
        size_t digits = *next ? strspn(next + 1, "0123456789abcdefABCDEF") : 0;
        if (digits < 1 || digits > 4)
            return;
        double value = (double)strtoul(next + 1, NULL, 16);
        brightness += weights[i] * value / ((1 << 4 * digits) - 1);
        next += 1 + digits;
    }
    *stroke = (struct keystroke){.kind = STROKE_BACKGROUND, .light = brightness > 0.5};
}

/* ESC ] text, ended by BEL or by ESC \ */
static size_t decode_answer(const char *bytes, size_t length, struct keystroke *stroke)
{
    for (size_t at = 2; at < length; at++) {
        bool escape = bytes[at] == KEY_ESCAPE;
        if (escape && at + 1 == length)
            break;
        if (escape || bytes[at] == '\a') {
            set_background(stroke, bytes + 2, at - 2);
            return escape && bytes[at + 1] != '\\' ? at : at + 1 + escape;
        }
    }
    return 0;
}

static size_t decode_escape(const char *bytes, size_t length, struct keystroke *stroke)
{
    if (length == 1)
        return 0;
    if (bytes[1] == '[')
        return decode_control(bytes, length, stroke);
    if (length == 2 && (bytes[1] == 'O' || bytes[1] == ']'))
        return 0;
    if (bytes[1] == ']' && bytes[2] == '1')
        return decode_answer(bytes, length, stroke);
    if (bytes[1] == 'O') {
        set_key(stroke, bytes[2] == 'M' ? KEY_ENTER : key_of_letter(bytes[2], false));
        return 3;
    }
    set_key(stroke, KEY_ESCAPE);
    return 1;
}

size_t keystroke_decode(const char *bytes, size_t length, bool final, struct keystroke *stroke)
{
    *stroke = (struct keystroke){0};
    length = MIN(length, SEQUENCE_MAX);
    if (bytes[0] == KEY_ESCAPE) {
        size_t taken = decode_escape(bytes, length, stroke);
        if (taken || (!final && length < SEQUENCE_MAX))
            return taken;
        if (length > 2) /* the rest of a broken sequence must not act as keys */
            return length;
        set_key(stroke, KEY_ESCAPE);
        return 1;
    }
    uint8_t first = (uint8_t)bytes[0];
    size_t needed = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 1;
    if (length < needed && !final)
        return 0;
    uint32_t key;
    size_t taken = text_decode(bytes, length, &key);
    set_key(stroke, key == '\n' ? KEY_ENTER : key == '\b' ? KEY_BACKSPACE : key);
    return taken;
}
