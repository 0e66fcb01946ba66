/*
 * Tells which file a struct file is, at this moment. Nothing is remembered of descriptors, so it
 * does not matter how or when a process came by one.
 *
 * A message refers to a file by a key: a hash of all that its name is made of. The description that
 * belongs to a key goes to wick ahead of the message, unless wick was sent it lately.
 */
#pragma once

#include "capture/bpf/kernel/file_types.h"
#include "capture/bpf/kernel/storm.h"
#include "capture/files/file_description.h"

enum { MOST_PATH_STEPS = 1024, LONGEST_PART = 256, SOCKFS_MAGIC = 0x534f434b };
enum { RECENT_PATH_BITS = 7, RECENT_PATH_NANOSECONDS = 1000000 };

/* The keys whose descriptions wick has been sent. */
__u64 known_files[1 << KNOWN_FILE_BITS];

/* All state is here, where the verifier does not follow it and no stack is needed. */
struct file_room {
    struct recent_path {
        __u64 file, key, until;
    } recent[1 << RECENT_PATH_BITS];
    __u64 storm_time;                /* the present if calls come in a storm, else 0 */
    __u64 dentry, mount, mount_root; /* where the walk to the root stands */
    __u64 key, copies;
    struct packet head;
    struct file_description description;
    union {
        char path[FILE_PATH_LIMIT + LONGEST_PART];
        __u64 words[SOCKET_ADDRESS_LIMIT / 8];
        struct {
            __u16 family, port;
            __u32 version_4;
            __u8 version_6[16];
        } address; /* struct sockaddr_in and struct sockaddr_in6 in one */
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct file_room);
} file_rooms SEC(".maps");

static __always_inline struct file_room *file_room(void)
{
    __u32 first = 0;
    return bpf_map_lookup_elem(&file_rooms, &first);
}

/* `mix` moves bits only upwards, and here the high bits of VALUE matter too. */
static __always_inline __u64 mix_whole(__u64 key, __u64 value)
{
    key = mix(key, value);
    return key ^ key >> 32;
}

static __always_inline __u64 *known_file(__u64 key)
{
    return &known_files[key >> (64 - KNOWN_FILE_BITS)];
}

static __always_inline void send_description(struct file_room *room, __u64 key)
{
    __u64 size = room->description.text_size;
    OPAQUE(size);
    if (size > sizeof(room->path))
        return;
    size += sizeof(room->head) + sizeof(room->description);
    room->description.key = key;
    room->head.time = bpf_ktime_get_ns();
    room->head.size = size;
    room->head.form = PACKET_DESCRIPTION;
    room->head.message.collector = settings.io_collector - 1;
    if (!bpf_ringbuf_output(&ring, &room->head, size, wakeup_when_filling(ring_backlog(), size)))
        *known_file(key) = key;
}

/* Adds the name of the room's dentry to the key. False if the path has no room for more. */
static __always_inline bool take_part(struct file_room *room)
{
    __u64 dentry = room->dentry;
    /* The kernel keeps a hash of each name, so the names need not be read to be told apart. */
    __u64 name = MEMBER(dentry, dentry, hash_len);
    room->key = mix_whole(mix_whole(room->key, dentry), name);
    __u64 used = room->description.text_size;
    OPAQUE(used);
    if (used > FILE_PATH_LIMIT)
        return false;
    long size = (long)(name >> 32) + 1;
    if (room->copies)
        size = bpf_probe_read_kernel_str(room->path + used, LONGEST_PART,
                                         (void *)MEMBER(dentry, dentry, name));
    room->description.text_size = used + size;
    return size > 0;
}

static __always_inline void enter_mount(struct file_room *room, __u64 mount)
{
    room->mount = mount;
    room->mount_root = MEMBER(mount, mount, mnt_root);
}

/* One step towards the root of the mount namespace: to the parent folder, or out of a mount. */
static long step_to_root(__u32 index, struct file_room **context)
{
    (void)index;
    struct file_room *room = *context;
    if (room->dentry != room->mount_root) {
        __u64 parent = MEMBER(room->dentry, dentry, d_parent);
        if (parent == room->dentry || !take_part(room))
            return 1;
        room->dentry = parent;
        return 0;
    }
    __u64 parent = MEMBER(room->mount, mount, mnt_parent);
    if (parent == room->mount) {
        room->description.cut = 0;
        return 1;
    }
    room->dentry = MEMBER(room->mount, mount, mnt_mountpoint);
    enter_mount(room, parent);
    return 0;
}

static __always_inline __u64 inode_number_of(__u64 file)
{
    return MEMBER(MEMBER(file, file, f_inode), inode, i_ino);
}

static __always_inline __u64 file_system_of(__u64 file)
{
    return MEMBER(MEMBER(MEMBER(file, file, f_inode), inode, i_sb), super_block, s_magic);
}

/* No hash is kept of the name of a file without a path, so its start goes into the key. */
static __always_inline void take_unlisted(struct file_room *room, __u64 file)
{
    enum { WORDS = 4 };
    room->description.kind = FILE_UNLISTED;
    room->description.inode = inode_number_of(file);
    room->key = mix_whole(room->key, room->description.inode);
    room->copies = true;
    __builtin_memset(room->words, 0, WORDS * sizeof(*room->words));
    take_part(room);
    for (int i = 0; i < WORDS; i++)
        room->key = mix_whole(room->key, room->words[i]);
}

/* Gives the key of the file's path. With COPIES, it describes the file too. */
__noinline __u64 walk_path(__u64 file, __u64 copies)
{
    struct file_room *room = file_room();
    if (!room)
        return 0;
    __u64 dentry = MEMBER(file, file, dentry);
    __u64 mount = MEMBER(file, file, mnt) - OFFSET_OF(mount, mnt);
    enter_mount(room, mount);
    bool has_parent = MEMBER(dentry, dentry, d_parent) != dentry;
    bool deleted = has_parent && !MEMBER(dentry, dentry, pprev);
    room->description = (struct file_description){.deleted = deleted};
    room->dentry = dentry;
    room->copies = copies;
    room->key = mix_whole(mount, deleted);
    if (!has_parent && dentry != room->mount_root) {
        take_unlisted(room, file);
    } else {
        room->description.cut = 1;
        bpf_loop(MOST_PATH_STEPS, step_to_root, &room, 0);
    }
    if (copies) {
        __u64 namespace = MEMBER(mount, mount, mnt_ns);
        room->description.namespace = namespace ? MEMBER(namespace, mnt_namespace, inum) : 0;
        room->description.file_system = file_system_of(file);
    }
    return room->key | 1;
}

/* SIZE is at most SOCKET_ADDRESS_LIMIT, and this shows the verifier that it is small. */
static __always_inline __u64 address_size(__u64 size)
{
    OPAQUE(size);
    return size & 127;
}

/* The struct sock of a struct file. */
static __always_inline __u64 socket_of(__u64 file)
{
    return MEMBER(MEMBER(file, file, private_data), socket, sk);
}

static __always_inline void take_internet_peer(struct file_room *room, __u64 socket)
{
    room->address.family = room->description.family;
    room->address.port = MEMBER(socket, sock, skc_dport);
    if (room->address.family == AF_INET)
        room->address.version_4 = MEMBER(socket, sock, skc_daddr);
    else
        bpf_probe_read_kernel(room->address.version_6, sizeof(room->address.version_6),
                              (void *)(socket + OFFSET_OF(sock, skc_v6_daddr)));
    if (room->address.port)
        room->description.text_size = sizeof(room->address);
    else
        room->description.own_port = MEMBER(socket, sock, skc_num);
}

/* A connection goes by the address that its server listens at, from both ends. */
static __always_inline void take_unix_peer(struct file_room *room, __u64 file, __u64 socket)
{
    __u64 peer = MEMBER(socket, unix_sock, peer);
    __u64 address = (peer ? MEMBER(peer, unix_sock, addr) : 0) ?: MEMBER(socket, unix_sock, addr);
    __u64 size =
        address && OFFSET_OF(unix_sock, addr) ? (__u32)MEMBER(address, unix_address, len) : 0;
    if (size && size <= SOCKET_ADDRESS_LIMIT) {
        bpf_probe_read_kernel(room->words, address_size(size),
                              (void *)(address + OFFSET_OF(unix_address, name)));
        room->description.text_size = size;
    } else {
        room->description.inode = inode_number_of(file);
    }
}

/* Gives the socket's key, having described it. See file_key for PEER. */
__noinline __u64 describe_socket(__u64 file, __u64 peer, __u64 peer_size)
{
    struct file_room *room = file_room();
    if (!room)
        return 0;
    __u64 socket = socket_of(file);
    struct file_description *description = &room->description;
    __builtin_memset(room->words, 0, sizeof(room->words));
    *description = (struct file_description){.kind = FILE_SOCKET};
    description->family = MEMBER(socket, sock, skc_family);
    description->type = MEMBER(socket, sock, sk_type);
    description->protocol = MEMBER(socket, sock, sk_protocol);
    if (OFFSET_OF(sock, net))
        description->namespace = MEMBER(MEMBER(socket, sock, net), net, inum);
    bool is_unix = description->family == AF_UNIX;
    bool has_one_peer =
        description->type == SOCK_STREAM || (is_unix && description->type == SOCK_SEQPACKET);
    if (peer_size > SOCKET_ADDRESS_LIMIT)
        peer_size = SOCKET_ADDRESS_LIMIT;
    if (!has_one_peer && peer && peer_size > sizeof(room->address.family) &&
        !bpf_probe_read_user(room->words, address_size(peer_size), (void *)peer))
        description->text_size = peer_size;
    else if (is_unix)
        take_unix_peer(room, file, socket);
    else if (description->family == AF_INET || description->family == AF_INET6)
        take_internet_peer(room, socket);
    __u64 key = 0, *words = (__u64 *)description;
#pragma unroll
    for (__u64 i = 0; i < (sizeof(*description) + sizeof(room->words)) / sizeof(*words); i++) {
        key = mix_whole(key, words[i]);
        OPAQUE(key);
    }
    return key | 1;
}

/* Says that a call has returned at NOW. */
static __always_inline void prepare_file_keys(__u64 now)
{
    struct file_room *room = file_room();
    struct event_counts *counts = counts_of(settings.io_collector - 1, 0);
    if (room && counts)
        room->storm_time = counts->busy_until > now + BURST / 2 * settings.storm_interval ? now : 0;
}

/* A hash of what the path is made of, but for the folders above the file's own. */
static __always_inline __u64 hash_last_part(__u64 file)
{
    __u64 dentry = MEMBER(file, file, dentry);
    __u64 hash =
        mix_whole(mix_whole(MEMBER(file, file, mnt), !MEMBER(dentry, dentry, pprev)), dentry);
    return mix_whole(hash, MEMBER(dentry, dentry, hash_len));
}

/*
 * The key of a struct file, or 0 if that is 0. PEER is a struct sockaddr in user memory, which the
 * call has sent to or received from; or 0.
 *
 * The walk to the root is most of the cost. In a storm it is done once in a millisecond for each
 * file, so only the renaming of a folder shows that much later.
 */
__noinline __u64 file_key(__u64 file, __u64 peer, __u64 peer_size)
{
    struct file_room *room = file_room();
    if (!file || !room)
        return 0;
    __u64 last_part = room->storm_time ? hash_last_part(file) : 0;
    struct recent_path *recent = &room->recent[last_part >> (64 - RECENT_PATH_BITS)];
    if (last_part && recent->file == last_part && room->storm_time < recent->until)
        return recent->key;
    bool is_socket = file_system_of(file) == SOCKFS_MAGIC;
    __u64 key = is_socket ? describe_socket(file, peer, peer_size) : walk_path(file, false);
    if (*known_file(key) != key) {
        /* The file may have been renamed meanwhile, so the key is taken anew. */
        key = is_socket ? key : walk_path(file, true);
        send_description(room, key);
    }
    if (room->description.kind == FILE_IN_FOLDER && *known_file(key) == key)
        *recent = (struct recent_path){last_part, key, room->storm_time + RECENT_PATH_NANOSECONDS};
    return key;
}
