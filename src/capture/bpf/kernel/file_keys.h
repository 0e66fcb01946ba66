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

/* The keys whose descriptions wick has been sent. */
__u64 known_files[1 << KNOWN_FILE_BITS];

/* All state is here, where the verifier does not follow it and no stack is needed. */
struct file_room {
    struct dentry *dentry; /* where the walk to the root stands */
    struct dentry *mount_root;
    struct mount *mount;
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

/* The struct file of one of the current task's descriptors, or 0. */
__noinline __u64 file_of_descriptor(__u32 fd)
{
    struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
    __u64 file = 0;
    if (fd < table->max_fds)
        bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
    return file;
}

/* Adds the name of the room's dentry to the key. False if the path has no room for more. */
static __always_inline bool take_part(struct file_room *room)
{
    struct dentry *dentry = room->dentry;
    /* The kernel keeps a hash of each name, so the names need not be read to be told apart. */
    __u64 name = BPF_CORE_READ(dentry, d_name.hash_len);
    room->key = mix_whole(mix_whole(room->key, (__u64)dentry), name);
    __u64 used = room->description.text_size;
    OPAQUE(used);
    if (used > FILE_PATH_LIMIT)
        return false;
    long size = (long)(name >> 32) + 1;
    if (room->copies)
        size = bpf_probe_read_kernel_str(room->path + used, LONGEST_PART,
                                         BPF_CORE_READ(dentry, d_name.name));
    room->description.text_size = used + size;
    return size > 0;
}

static __always_inline void enter_mount(struct file_room *room, struct mount *mount)
{
    room->mount = mount;
    room->mount_root = BPF_CORE_READ(mount, mnt.mnt_root);
}

/* One step towards the root of the mount namespace: to the parent folder, or out of a mount. */
static long step_to_root(__u32 index, struct file_room **context)
{
    (void)index;
    struct file_room *room = *context;
    struct dentry *dentry = room->dentry;
    if (dentry != room->mount_root) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (parent == dentry || !take_part(room))
            return 1;
        room->dentry = parent;
        return 0;
    }
    struct mount *mount = room->mount, *parent = BPF_CORE_READ(mount, mnt_parent);
    if (parent == mount) {
        room->description.cut = 0;
        return 1;
    }
    room->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
    enter_mount(room, parent);
    return 0;
}

/* Gives the key of the file's path. With COPIES, it describes the file too. */
__noinline __u64 walk_path(__u64 address, __u64 copies)
{
    struct file *file = (struct file *)address;
    struct file_room *room = file_room();
    if (!room)
        return 0;
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct mount *mount = NULL;
    mount = (void *)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(mount->mnt);
    enter_mount(room, mount);
    bool has_parent = BPF_CORE_READ(dentry, d_parent) != dentry;
    bool deleted = has_parent && !BPF_CORE_READ(dentry, d_hash.pprev);
    room->description = (struct file_description){.deleted = deleted};
    room->dentry = dentry;
    room->copies = copies;
    room->key = mix_whole((__u64)mount, deleted);
    if (!has_parent && dentry != room->mount_root) {
        room->description.kind = FILE_UNLISTED;
        room->description.inode = BPF_CORE_READ(file, f_inode, i_ino);
        room->key = mix_whole(room->key, room->description.inode);
        /* No hash is kept of such a name. */
        room->copies = true;
        room->words[0] = room->words[1] = room->words[2] = room->words[3] = 0;
        take_part(room);
        for (int i = 0; i < 4; i++)
            room->key = mix_whole(room->key, room->words[i]);
    } else {
        room->description.cut = 1;
        bpf_loop(MOST_PATH_STEPS, step_to_root, &room, 0);
    }
    if (copies) {
        room->description.namespace = BPF_CORE_READ(mount, mnt_ns, ns.inum);
        room->description.file_system = BPF_CORE_READ(file, f_inode, i_sb, s_magic);
    }
    return room->key | 1;
}

static __always_inline struct sock *socket_of(struct file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);
    return BPF_CORE_READ(socket, sk);
}

static __always_inline void take_internet_peer(struct file_room *room, struct sock *socket)
{
    room->address.family = room->description.family;
    room->address.port = BPF_CORE_READ(socket, __sk_common.skc_dport);
    if (room->address.family == AF_INET)
        room->address.version_4 = BPF_CORE_READ(socket, __sk_common.skc_daddr);
    else if (bpf_core_field_exists(socket->__sk_common.skc_v6_daddr))
        BPF_CORE_READ_INTO(&room->address.version_6, socket, __sk_common.skc_v6_daddr);
    if (room->address.port)
        room->description.text_size = sizeof(room->address);
    else
        room->description.own_port = BPF_CORE_READ(socket, __sk_common.skc_num);
}

/* A connection goes by the address that its server listens at, from both ends. */
static __always_inline void take_unix_peer(struct file_room *room, struct file *file,
                                           struct unix_sock *socket)
{
    if (!bpf_core_field_exists(socket->peer))
        return;
    struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(socket, peer);
    struct unix_address *address = BPF_CORE_READ(peer, addr) ?: BPF_CORE_READ(socket, addr);
    __u64 size = (__u32)BPF_CORE_READ(address, len);
    OPAQUE(size);
    if (size && size <= SOCKET_ADDRESS_LIMIT) {
        bpf_probe_read_kernel(room->words, size, &address->name);
        room->description.text_size = size;
    } else {
        room->description.inode = BPF_CORE_READ(file, f_inode, i_ino);
    }
}

/* Gives the socket's key, having described it. See file_key for PEER. */
__noinline __u64 describe_socket(__u64 address, __u64 peer, __u64 peer_size)
{
    struct file *file = (struct file *)address;
    struct file_room *room = file_room();
    if (!room)
        return 0;
    struct sock *socket = socket_of(file);
    struct file_description *description = &room->description;
    __builtin_memset(room->words, 0, sizeof(room->words));
    *description = (struct file_description){.kind = FILE_SOCKET};
    description->family = BPF_CORE_READ(socket, __sk_common.skc_family);
    description->type = BPF_CORE_READ(socket, sk_type);
    description->protocol = BPF_CORE_READ(socket, sk_protocol);
    if (bpf_core_field_exists(socket->__sk_common.skc_net.net))
        description->namespace = BPF_CORE_READ(socket, __sk_common.skc_net.net, ns.inum);
    bool is_unix = description->family == AF_UNIX;
    bool has_one_peer =
        description->type == SOCK_STREAM || (is_unix && description->type == SOCK_SEQPACKET);
    if (peer_size > SOCKET_ADDRESS_LIMIT)
        peer_size = SOCKET_ADDRESS_LIMIT;
    if (!has_one_peer && peer_size > sizeof(room->address.family) &&
        !bpf_probe_read_user(room->words, peer_size, (void *)peer))
        description->text_size = peer_size;
    else if (is_unix)
        take_unix_peer(room, file, (struct unix_sock *)socket);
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

/*
 * The key of the struct file at ADDRESS, or 0 if that is 0. PEER is a struct sockaddr in user
 * memory, which the call has sent to or received from; or 0.
 */
__noinline __u64 file_key(__u64 address, __u64 peer, __u64 peer_size)
{
    struct file *file = (struct file *)address;
    struct file_room *room = file_room();
    if (!file || !room)
        return 0;
    bool is_socket = BPF_CORE_READ(file, f_inode, i_sb, s_magic) == SOCKFS_MAGIC;
    __u64 key = is_socket ? describe_socket(address, peer, peer_size) : walk_path(address, false);
    if (*known_file(key) == key)
        return key;
    /* The file may have been renamed meanwhile, so the key is taken anew. */
    if (!is_socket)
        key = walk_path(address, true);
    send_description(room, key);
    return key;
}
