/*
 * What `./dev demo` profiles: writes a made-up book, counts and ranks its words, compresses it and
 * saves it. Its time is spread over its own code, two libraries and the kernel.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { BOOK_BYTES = 1 << 20, WORD_BYTES = 16, SLOTS = 1 << 17, EDITIONS = 24, LINE_BYTES = 72 };

struct word {
    char text[WORD_BYTES];
    unsigned count;
};

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33);
}

static int invent_word(char *text, uint64_t *state)
{
    static const char *const syllables[] = {"ka", "lo", "mi", "ren", "tu", "sha", "ve", "dor",
                                            "an", "is", "pe", "qua", "no", "bel", "ty", "um"};
    int length = 0;
    for (uint32_t left = 1 + next_random(state) % 4; left; left--)
        length += snprintf(text + length, 4, "%s", syllables[next_random(state) % 16]);
    return length;
}

static void write_book(char *book, uint64_t seed)
{
    char *end = book;
    while (end < book + BOOK_BYTES - WORD_BYTES) {
        end += invent_word(end, &seed);
        *end++ = ' ';
    }
    memset(end, 0, (size_t)(book + BOOK_BYTES - end));
}

static struct word *find_slot(struct word *words, const char *text)
{
    uLong slot = crc32(0, (const Bytef *)text, (uInt)strlen(text)) % SLOTS;
    while (words[slot].count && strcmp(words[slot].text, text) != 0)
        slot = (slot + 1) % SLOTS;
    return &words[slot];
}

static void count_words(struct word *words, const char *book)
{
    memset(words, 0, SLOTS * sizeof(*words));
    for (size_t length; (length = strcspn(book, " ")); book += length + 1) {
        char text[WORD_BYTES] = "";
        memcpy(text, book, length);
        struct word *word = find_slot(words, text);
        memcpy(word->text, text, sizeof(text));
        word->count++;
    }
}

static int most_frequent_first(const void *first, const void *second)
{
    const struct word *a = first, *b = second;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : strcmp(a->text, b->text);
}

static void rank_words(struct word *words)
{
    qsort(words, SLOTS, sizeof(*words), most_frequent_first);
}

static uLong compress_book(const char *book)
{
    static Bytef packed[BOOK_BYTES];
    uLongf size = sizeof(packed);
    return compress2(packed, &size, (const Bytef *)book, BOOK_BYTES, 3) == Z_OK ? size : 0;
}

/* A system call for every line: the mistake that the flame graph is there to show. */
static void save_book(int file, const char *book)
{
    for (off_t offset = 0; offset + LINE_BYTES <= BOOK_BYTES; offset += LINE_BYTES)
        if (pwrite(file, book + offset, LINE_BYTES, offset) != LINE_BYTES)
            return;
}

int main(void)
{
    static char book[BOOK_BYTES];
    static struct word words[SLOTS];
    FILE *file = tmpfile();
    if (!file) {
        perror("word_count: a temporary file");
        return EXIT_FAILURE;
    }
    uLong packed = 0;
    for (uint64_t edition = 1; edition <= EDITIONS; edition++) {
        write_book(book, edition);
        count_words(words, book);
        rank_words(words);
        packed = compress_book(book);
        save_book(fileno(file), book);
    }
    printf("\"%s\" comes %u times, and the book packs into %lu bytes\n", words[0].text,
           words[0].count, packed);
    return fclose(file) ? EXIT_FAILURE : EXIT_SUCCESS;
}
