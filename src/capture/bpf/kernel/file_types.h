/*
 * The kernel's structures for files and sockets, as far as they are read.
 *
 * libbpf searches all the kernel's types for each structure that a function reads, whether or not
 * the function is needed, unless it is inlined into a program. That would delay every recording. So
 * a program notes where the members lie, and the functions go by that.
 */
#pragma once

#include "capture/bpf/kernel/kernel.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
    unsigned long s_magic;
};

struct inode {
    unsigned long i_ino;
    struct super_block *i_sb;
};

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
};

struct qstr {
    __u64 hash_len;
    const unsigned char *name;
};

struct dentry {
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mnt_namespace {
    struct ns_common ns;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    struct mnt_namespace *mnt_ns;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    unsigned int f_mode;
    struct inode *f_inode;
    struct path f_path;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct vm_area_struct {
    struct file *vm_file;
};

struct net {
    struct ns_common ns;
};

struct in6_addr {
    union {
        __u8 u6_addr8[16];
    } in6_u;
};

struct sock_common {
    __u32 skc_daddr;
    __u16 skc_dport, skc_num, skc_family;
    struct {
        struct net *net;
    } skc_net;
    struct in6_addr skc_v6_daddr;
};

struct sock {
    struct sock_common __sk_common;
    __u16 sk_type, sk_protocol;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    __u16 sun_family;
};

struct unix_address {
    int len;
    struct sockaddr_un name[];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

#pragma clang attribute pop

enum { FMODE_WRITE = 2, EBADF = 9 };
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, SOCK_STREAM = 1, SOCK_SEQPACKET = 5 };

/* Each is a structure, a short name for a member, and the way to that member. */
// clang-format off
#define FILE_MEMBERS(EACH) \
    EACH(file, f_mode, f_mode) \
    EACH(file, f_inode, f_inode) \
    EACH(file, dentry, f_path.dentry) \
    EACH(file, mnt, f_path.mnt) \
    EACH(file, private_data, private_data) \
    EACH(inode, i_ino, i_ino) \
    EACH(inode, i_sb, i_sb) \
    EACH(super_block, s_magic, s_magic) \
    EACH(dentry, d_parent, d_parent) \
    EACH(dentry, pprev, d_hash.pprev) \
    EACH(dentry, hash_len, d_name.hash_len) \
    EACH(dentry, name, d_name.name) \
    EACH(mount, mnt, mnt) \
    EACH(mount, mnt_root, mnt.mnt_root) \
    EACH(mount, mnt_parent, mnt_parent) \
    EACH(mount, mnt_mountpoint, mnt_mountpoint) \
    EACH(mount, mnt_ns, mnt_ns) \
    EACH(mnt_namespace, inum, ns.inum) \
    EACH(vm_area_struct, vm_file, vm_file) \
    EACH(socket, sk, sk) \
    EACH(sock, sk_type, sk_type) \
    EACH(sock, sk_protocol, sk_protocol) \
    EACH(sock, skc_family, __sk_common.skc_family) \
    EACH(sock, skc_dport, __sk_common.skc_dport) \
    EACH(sock, skc_num, __sk_common.skc_num) \
    EACH(sock, skc_daddr, __sk_common.skc_daddr) \
    EACH(sock, skc_v6_daddr, __sk_common.skc_v6_daddr) \
    EACH(sock, net, __sk_common.skc_net.net) \
    EACH(net, inum, ns.inum) \
    EACH(unix_sock, peer, peer) \
    EACH(unix_sock, addr, addr) \
    EACH(unix_address, len, len) \
    EACH(unix_address, name, name)
// clang-format on

#define DECLARE_OFFSET(type, name, way) __u64 type##_##name;
#define NOTE_OFFSET(type, name, way)                                                               \
    if (bpf_core_field_exists(((struct type *)0)->way))                                            \
        file_offsets.type##_##name = bpf_core_field_offset(((struct type *)0)->way);

/* 0 for a member that this kernel lacks. */
static struct {
    FILE_MEMBERS(DECLARE_OFFSET)
    __u64 are_known;
} file_offsets;

static __always_inline void note_file_offsets(void)
{
    if (file_offsets.are_known)
        return;
    FILE_MEMBERS(NOTE_OFFSET)
    __sync_lock_test_and_set(&file_offsets.are_known, 1);
}

/* 0 if it can't be read. */
static __always_inline __u64 kernel_word(__u64 address)
{
    __u64 word;
    bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
    return word;
}

#define OFFSET_OF(type, name) file_offsets.type##_##name
/* Of the structure at ADDRESS. A member of less than 8 bytes is in the low ones. */
#define MEMBER(address, type, name) kernel_word((address) + OFFSET_OF(type, name))
