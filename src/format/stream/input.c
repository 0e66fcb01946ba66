#include "format/stream/input.h"

#include "base/input_limits.h"
#include "base/number.h"
#include "format/stream/decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

enum {
    MOST_DECOMPRESSORS = 2, /* pprof is compressed already, and may be so once more */
    MOST_LAYERS = MOST_DECOMPRESSORS + 2,
    BLOCK_BYTES = 256 << 10,
    PIPE_BYTES = 1 << 20,
    WAIT_MILLISECONDS = 100,
};

/* Layer 0 holds the file's own bytes; each further one, what its decoder made of the one before. */
struct layer {
    struct decoder *decoder;
    struct buffer bytes;
    size_t start; /* those before it are used up */
    uint64_t produced;
    bool ended;
};

struct input {
    char *name;
    struct input_options options;
    int fd;
    uid_t owner;
    const char *memory;
    uint64_t size; /* of the file, or 0 if unknown */
    bool directory, pipe, from_start;
    struct layer layers[MOST_LAYERS];
    size_t top; /* the layer that importers see */
    bool examined, cut;
    uint64_t consumed;
};

static size_t layer_size(const struct layer *layer)
{
    return layer->bytes.length - layer->start;
}

static const uint8_t *layer_bytes(const struct layer *layer)
{
    return (const uint8_t *)(layer->bytes.data ? layer->bytes.data + layer->start : "");
}

/* Bytes move down only once as many are used up, so that no pattern of peeks is quadratic. */
static bool layer_make_room(struct layer *layer)
{
    if (layer->start && layer->start >= layer_size(layer)) {
        buffer_consume(&layer->bytes, layer->start);
        layer->start = 0;
    }
    return buffer_reserve(&layer->bytes, BLOCK_BYTES);
}

static struct error *wait_for_pipe(const struct input *input)
{
    struct pollfd wanted = {input->fd, POLLIN, 0};
    for (int timeout = 0; poll(&wanted, 1, timeout) <= 0; timeout = WAIT_MILLISECONDS)
        if (input->options.waiting)
            TRY(input->options.waiting(input->options.context));
    return NULL;
}

/* Appends up to MOST bytes, for which BUFFER has room. */
static struct error *read_raw(struct input *input, size_t most, struct buffer *buffer)
{
    struct layer *raw = &input->layers[0];
    ssize_t got = -1;
    if (input->memory) {
        got = (ssize_t)MIN(most, input->size - raw->produced);
        memcpy(buffer->data + buffer->length, input->memory + raw->produced, (size_t)got);
    }
    while (got < 0) {
        if (input->pipe)
            TRY(wait_for_pipe(input));
        got = read(input->fd, buffer->data + buffer->length, most);
        if (got < 0 && errno != EINTR && !(errno == EAGAIN && input->pipe))
            return error_from_errno(errno, "cannot read it");
    }
    buffer->length += (size_t)got;
    raw->produced += (uint64_t)got;
    raw->ended = got == 0;
    reporter_progress(input->options.reporter, "reading", raw->produced,
                      raw->produced <= input->size ? input->size : 0);
    return NULL;
}

static struct error *check_expansion(const struct input *input, const struct layer *layer)
{
    const struct layer *raw = &input->layers[0];
    if (!expands_past_limit(raw->produced - layer_size(raw), layer->produced))
        return NULL;
    return error_create(ERROR_INPUT,
                        "it expands to more than %s times its compressed size, which is the limit; "
                        "if it really is a profile, decompress it first",
                        format_count(LIMIT_EXPANSION).text);
}

/* Decodes until the layer has grown or ended, or the one below has too little. */
static struct error *decode(struct input *input, struct layer *layer, bool *starved)
{
    struct layer *below = layer - 1;
    struct decoder_flow flow = {
        .in = layer_bytes(below),
        .in_size = layer_size(below),
        .out = (uint8_t *)layer->bytes.data + layer->bytes.length,
        .out_size = BLOCK_BYTES,
        .last = below->ended,
    };
    size_t before;
    do {
        before = flow.in_size;
        TRY(layer->decoder->step(layer->decoder, &flow));
    } while (flow.in_size < before && flow.out_size == BLOCK_BYTES && !flow.ended);
    below->start = below->bytes.length - flow.in_size;
    layer->bytes.length += BLOCK_BYTES - flow.out_size;
    layer->produced += BLOCK_BYTES - flow.out_size;
    *starved = flow.out_size == BLOCK_BYTES && !flow.ended && !flow.last;
    layer->ended = flow.ended || (flow.out_size == BLOCK_BYTES && flow.last);
    input->cut |= flow.cut || (layer->ended && !flow.ended);
    return check_expansion(input, layer);
}

/* Makes the top layer grow or end. */
static struct error *fill(struct input *input)
{
    for (size_t level = input->top; level <= input->top;) {
        struct layer *layer = &input->layers[level];
        bool starved = false;
        TRY_ALLOC(layer_make_room(layer));
        TRY(level ? decode(input, layer, &starved) : read_raw(input, BLOCK_BYTES, &layer->bytes));
        level = starved ? level - 1 : level + 1;
    }
    return NULL;
}

static struct error *fill_to(struct input *input, size_t wanted)
{
    const struct layer *top = &input->layers[input->top];
    while (layer_size(top) < wanted && !top->ended)
        TRY(fill(input));
    return NULL;
}

/* Stacks up the decoders that the first bytes call for. */
static struct error *examine(struct input *input)
{
    if (input->directory)
        return error_create(ERROR_INPUT, "it is a directory; name a file");
    while (!input->examined) {
        TRY(fill_to(input, DECODER_MAGIC_BYTES));
        const struct layer *top = &input->layers[input->top];
        struct decoder *decoder = NULL;
        if (input->top < MOST_DECOMPRESSORS)
            TRY(decompressor_create(layer_bytes(top), layer_size(top), &decoder));
        if (!decoder) {
            TRY(transcoder_create(layer_bytes(top), layer_size(top), &decoder));
            input->examined = true;
        }
        if (decoder)
            input->layers[++input->top].decoder = decoder;
    }
    return NULL;
}

static struct error *input_create(const char *name, struct input **result)
{
    struct input *input = *result = calloc(1, sizeof(*input));
    TRY_ALLOC(input);
    input->fd = -1;
    input->name = strdup(name);
    TRY_ALLOC(input->name);
    return NULL;
}

struct error *input_open(const char *path, const struct input_options *options,
                         struct input **result)
{
    bool standard = string_equal(path, "-");
    cleanup(input_destroy_pointer) struct input *input = NULL;
    TRY(input_create(standard ? "standard input" : path, &input));
    if (options)
        input->options = *options;
    /* A named pipe's writer is waited for by the first read, which can be cancelled. */
    input->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                         : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return error_from_errno(errno, "cannot open %s", input->name);
    input->owner = status.st_uid;
    input->directory = S_ISDIR(status.st_mode);
    input->pipe = !input->directory && !S_ISREG(status.st_mode);
    if (S_ISFIFO(status.st_mode))
        fcntl(input->fd, F_SETPIPE_SZ, PIPE_BYTES);
    if (S_ISREG(status.st_mode)) {
        input->size = (uint64_t)status.st_size;
        input->from_start = lseek(input->fd, 0, SEEK_CUR) == 0;
        struct error *error = examine(input);
        if (error)
            return error_wrap(error, "%s", input->name);
    }
    *result = TAKE(input);
    return NULL;
}

struct error *input_from_memory(const void *bytes, size_t size, const char *name,
                                struct input **result)
{
    cleanup(input_destroy_pointer) struct input *input = NULL;
    TRY(input_create(name, &input));
    input->memory = size ? bytes : "";
    input->size = size;
    *result = TAKE(input);
    return NULL;
}

void input_destroy(struct input *input)
{
    if (!input)
        return;
    if (input->layers[0].produced)
        reporter_progress(input->options.reporter, NULL, 0, 0);
    for (struct layer *layer = input->layers; layer <= &input->layers[input->top]; layer++) {
        if (layer->decoder)
            layer->decoder->destroy(layer->decoder);
        buffer_deinit(&layer->bytes);
    }
    close_pointer(&input->fd);
    free(input->name);
    free(input);
}

const char *input_name(const struct input *input)
{
    return input->name;
}

uid_t input_owner(const struct input *input)
{
    return input->owner;
}

bool input_is_directory(const struct input *input)
{
    return input->directory;
}

bool input_is_pipe(const struct input *input)
{
    return input->pipe;
}

bool input_calls_waiting(const struct input *input)
{
    return input->pipe && input->options.waiting;
}

int input_plain_fd(const struct input *input)
{
    return input->from_start && input->top == 0 ? input->fd : -1;
}

struct error *input_peek(struct input *input, size_t wanted, const char **bytes, size_t *size)
{
    TRY(examine(input));
    TRY(fill_to(input, wanted));
    *bytes = (const char *)layer_bytes(&input->layers[input->top]);
    *size = layer_size(&input->layers[input->top]);
    return NULL;
}

void input_consume(struct input *input, size_t count)
{
    struct layer *top = &input->layers[input->top];
    count = MIN(count, layer_size(top));
    top->start += count;
    input->consumed += count;
}

struct error *input_read(struct input *input, size_t most, struct buffer *buffer)
{
    TRY(examine(input));
    TRY_ALLOC(buffer_reserve(buffer, most));
    const struct layer *top = &input->layers[input->top];
    if (input->top == 0 && !layer_size(top) && !top->ended) {
        TRY(read_raw(input, most, buffer));
        input->consumed = top->produced;
        return NULL;
    }
    TRY(fill_to(input, 1));
    buffer_append(buffer, layer_bytes(top), MIN(most, layer_size(top)));
    input_consume(input, most);
    return NULL;
}

uint64_t input_offset(const struct input *input)
{
    return input->consumed;
}

bool input_was_cut(const struct input *input)
{
    return input->cut;
}

struct error *input_peek_all(struct input *input, const char **bytes, size_t *size)
{
    bool too_large =
        input_plain_fd(input) >= 0 && input->size > input->consumed + LIMIT_DOCUMENT_BYTES;
    if (!too_large)
        TRY(input_peek(input, LIMIT_DOCUMENT_BYTES + 1, bytes, size));
    if (too_large || *size > LIMIT_DOCUMENT_BYTES)
        return error_create(ERROR_INPUT,
                            "it holds more than %s, the limit for a format that is read whole; "
                            "record for a shorter time or at a lower rate",
                            format_bytes((double)LIMIT_DOCUMENT_BYTES).text);
    return NULL;
}
