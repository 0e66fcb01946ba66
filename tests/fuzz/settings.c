/* The input is read as wick.json, a list of discovered tests, palette.map and a nameattr file. */
#include "bench/config.h"
#include "compat/name_attributes.h"
#include "compat/palette_map.h"
#include "fuzz.h"

static void read_config(const uint8_t *data, size_t size)
{
    cleanup_config struct config config = {0};
    cleanup_free char *listing = copy_as_text(data, size);
    if (!succeeded(config_parse((const char *)data, size, &config)) ||
        !succeeded(config_add_discovered(&config, listing)))
        return;
    vector_for_each (benchmark, &config.benchmarks)
        PROMISE(config_find(&config, benchmark->name));
}

static void read_palette(const uint8_t *data, size_t size)
{
    cleanup(palette_map_deinit) struct palette_map map = {0};
    cleanup_free char *text = copy_as_text(data, size);
    cleanup_buffer struct buffer saved = {0};
    if (!succeeded(palette_map_parse(&map, text)))
        return;
    struct rgb color = {0};
    if (!palette_map_find(&map, "main", &color))
        palette_map_add(&map, "main", color);
    PROMISE(succeeded(palette_map_append(&saved, &map)));
}

static void read_attributes(const uint8_t *data, size_t size)
{
    cleanup(name_attributes_deinit) struct name_attributes attributes = {0};
    cleanup_free char *text = copy_as_text(data, size);
    if (!succeeded(name_attributes_parse(&attributes, text)))
        return;
    vector_for_each (markup, &attributes.markups)
        PROMISE(!markup->opening || !strcasestr(markup->opening, "<script"));
}

void fuzz_settings(const uint8_t *data, size_t size)
{
    read_config(data, size);
    read_palette(data, size);
    read_attributes(data, size);
}
