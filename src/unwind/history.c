#include "unwind/history.h"

#include "base/search/sorted.h"

void unwind_history_deinit(struct unwind_history *history)
{
    vector_deinit(&history->frames);
    vector_deinit(&history->inputs.words);
    *history = (struct unwind_history){0};
}

static size_t count_unchanged_words(const struct unwind_history *history,
                                    const struct stack_copy *stack)
{
    const struct stack_word *words = history->inputs.words.items;
    size_t count = history->inputs.words.count, same = 0;
    for (; same < count; same++) {
        const uint8_t *bytes = stack_find(stack, words[same].address, sizeof(uint64_t));
        if (!bytes || memcmp(bytes, &words[same].value, sizeof(uint64_t)) != 0)
            break;
    }
    return same;
}

void unwind_history_begin(struct unwind_history *history, const struct unwind_request *request)
{
    if (!history->code_version || history->code_version != request->code_version)
        history->frames.count = history->inputs.words.count = 0;
    history->code_version = 0;
    history->old_frames = history->frames.count;
    history->old_words = history->inputs.words.count;
    size_t unchanged = count_unchanged_words(history, &request->stack);
    const struct unwind_frame *frames = history->frames.items;
    history->candidates = count_leading(history->frames.count, i,
                                        frames[i].word_count <= unchanged &&
                                            !(frames[i].flags & UNWIND_UNREPEATABLE));
}

/* Reverses the items from OLD on, and moves them down to follow the first KEPT. */
#define REPLACE_TAIL(vector, kept, old)                                                            \
    do {                                                                                           \
        __auto_type items = (vector)->items;                                                       \
        size_t added = (vector)->count - (old);                                                    \
        for (size_t i = 0; i < added / 2; i++) {                                                   \
            __auto_type item = items[(old) + i];                                                   \
            items[(old) + i] = items[(old) + added - 1 - i];                                       \
            items[(old) + added - 1 - i] = item;                                                   \
        }                                                                                          \
        if (added)                                                                                 \
            memmove(items + (kept), items + (old), added * sizeof(*items));                        \
        (vector)->count = (kept) + added;                                                          \
    } while (0)

void unwind_history_end(struct unwind_history *history, size_t reused)
{
    size_t kept_words = reused ? history->frames.items[reused - 1].word_count : 0;
    REPLACE_TAIL(&history->inputs.words, kept_words, history->old_words);
    REPLACE_TAIL(&history->frames, reused, history->old_frames);
    struct unwind_frame *frames = history->frames.items;
    for (size_t i = MAX(reused, 1); i < history->frames.count; i++) {
        frames[i].word_count += frames[i - 1].word_count;
        frames[i].flags |= frames[i - 1].flags & UNWIND_UNREPEATABLE;
    }
}
