#include "capture/files/file_table.h"

#include "capture/bpf/kernel/shared.h"
#include "capture/files/file_name.h"

#include <sys/stat.h>

/* The chance that a key outlasts a generation in the programs' table is e to the minus 16. */
enum { GENERATION = 16 << KNOWN_FILE_BITS };

static uint64_t namespace_at(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

void file_table_init(struct file_table *table)
{
    *table = (struct file_table){.mount_namespace = namespace_at("/proc/self/ns/mnt"),
                                 .network_namespace = namespace_at("/proc/self/ns/net")};
}

static void generation_deinit(struct file_generation *generation)
{
    map_deinit(&generation->files);
    arena_deinit(&generation->arena);
}

void file_table_deinit(struct file_table *table)
{
    generation_deinit(&table->newer);
    generation_deinit(&table->older);
    buffer_deinit(&table->name);
}

struct error *file_table_add(struct file_table *table, uint64_t time,
                             const struct file_description *file)
{
    struct file_generation *newer = &table->newer;
    table->last_time = MAX(table->last_time, time);
    if (map_find(&newer->files, file->key))
        return NULL;
    buffer_clear(&table->name);
    bool is_relative = append_file_name(&table->name, file);
    TRY(buffer_check(&table->name));
    struct named_file *named =
        arena_allocate(&newer->arena, sizeof(*named) + table->name.length + 1);
    TRY_ALLOC(named && map_set_pointer(&newer->files, file->key, named));
    uint64_t own = file->kind == FILE_SOCKET ? table->network_namespace : table->mount_namespace;
    named->is_foreign = is_relative && file->namespace && file->namespace != own;
    memcpy(named->name, buffer_string(&table->name), table->name.length + 1);
    return NULL;
}

const struct named_file *file_table_find(const struct file_table *table, uint64_t key)
{
    return map_get_pointer(&table->newer.files, key) ?: map_get_pointer(&table->older.files, key);
}

/* Descriptions are read ahead of messages. Any message until the newer was full may need the older.
 */
void file_table_advance(struct file_table *table, uint64_t time)
{
    if (!table->turn_time && table->newer.files.count >= GENERATION)
        table->turn_time = table->last_time;
    if (!table->turn_time || time <= table->turn_time)
        return;
    generation_deinit(&table->older);
    table->older = table->newer;
    table->newer = (struct file_generation){0};
    table->turn_time = 0;
}
