#include "base/os/file.h"
#include "object/elf.h"
#include "object/untrusted.h"
#include "support/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/time.h>
#include <sys/xattr.h>

enum { NOBODY = 65534, PROGRAM_MAX = 256 << 20 };

static int enter_scratch(void **state)
{
    char *path = strdup("/tmp/wick-test-XXXXXX");
    *state = path;
    return path && mkdtemp(path) && chmod(path, 0755) == 0 ? chdir(path) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

static int leave_scratch(void **state)
{
    cleanup_free char *path = *state;
    return chdir("/") || nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void write_file(const char *path, const void *bytes, size_t size, mode_t mode)
{
    cleanup_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
    require(fd >= 0 && write_all(fd, bytes, size) == 0 && fchmod(fd, mode) == 0);
}

static struct error *try_read(const char *path, struct untrusted_options options)
{
    cleanup_buffer struct buffer contents = {0};
    TRY(untrusted_read(path, &options, 100, &contents));
    assert_string_equal(buffer_string(&contents), "text");
    return NULL;
}

TEST(only_regular_files_of_bounded_size_are_read)
{
    struct untrusted_options plain = {0};
    write_file("file", "text", 4, 0644);
    require(mkfifo("fifo", 0644) == 0 && symlink("file", "link") == 0 &&
            symlink("loop", "loop") == 0);
    assert_ok(try_read("link", plain));
    assert_error(try_read("link", (struct untrusted_options){.no_link = true}), "symbolic link");
    assert_error(try_read("fifo", plain), "not a regular file");
    assert_error(try_read("/dev/zero", plain), "not a regular file");
    assert_error(try_read("loop", plain), "Too many levels");
    require(truncate("file", (off_t)1 << 40) == 0);
    assert_error(try_read("file", plain), "larger than");
}

TEST(nothing_leads_out_of_a_root)
{
    struct untrusted_options rooted = {.root = "root"};
    require(mkdir("root", 0755) == 0 && symlink("/inside", "root/absolute") == 0 &&
            symlink("../outside", "root/relative") == 0);
    write_file("root/inside", "text", 4, 0644);
    write_file("outside", "text", 4, 0644);
    assert_ok(try_read("/absolute", rooted));
    assert_ok(try_read("../../inside", rooted));
    assert_error(try_read("/relative", rooted), "No such file");
}

TEST(root_reads_for_a_user_only_what_that_user_may)
{
    if (geteuid() != 0)
        skip();
    struct untrusted_options user = {.uid = NOBODY}, plain = {0};
    require(mkdir("closed", 0700) == 0);
    write_file("public", "text", 4, 0644);
    write_file("private", "text", 4, 0640);
    write_file("closed/public", "text", 4, 0644);
    assert_ok(try_read("public", user));
    assert_ok(try_read("private", plain));
    assert_error(try_read("private", user), "may not read");
    assert_error(try_read("closed/public", user), "may not read");
    require(symlink("private", "to-file") == 0 && lchown("to-file", NOBODY, NOBODY) == 0);
    require(symlink("closed", "to-folder") == 0 && lchown("to-folder", NOBODY, NOBODY) == 0);
    assert_error(try_read("to-file", plain), "may not read");
    assert_error(try_read("to-folder/public", plain), "may not read");
}

TEST(a_group_counts_only_for_its_members)
{
    if (geteuid() != 0)
        skip();
    const struct passwd *nobody = getpwuid(NOBODY);
    require(nobody);
    struct untrusted_options user = {.uid = NOBODY}, plain = {0};
    write_file("theirs", "text", 4, 0640);
    write_file("not-theirs", "text", 4, 0604);
    require(chown("theirs", 0, nobody->pw_gid) == 0 && chown("not-theirs", 0, nobody->pw_gid) == 0);
    assert_ok(try_read("theirs", user));
    assert_error(try_read("not-theirs", user), "may not read");
    assert_error(try_read("theirs", (struct untrusted_options){.uid = ANY_USER}), "any user");
    assert_error(try_read("not-theirs", (struct untrusted_options){.uid = ANY_USER}), "any user");
    /* As in a set-group-id folder. */
    write_file("roots", "text", 4, 0640);
    require(symlink("roots", "link") == 0 && lchown("link", NOBODY, 0) == 0);
    assert_error(try_read("link", plain), "may not read");
}

static bool set_access_list(const char *path, uint16_t for_nobody, uint16_t for_others)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } list = {{POSIX_ACL_XATTR_VERSION},
              {{ACL_USER_OBJ, ACL_READ},
               {ACL_USER, for_nobody, NOBODY},
               {ACL_GROUP_OBJ, ACL_READ},
               {ACL_MASK, ACL_READ},
               {ACL_OTHER, for_others}}};
    return setxattr(path, "system.posix_acl_access", &list, sizeof(list), 0) == 0;
}

TEST(an_access_control_list_denies_and_grants)
{
    write_file("file", "text", 4, 0644);
    if (geteuid() != 0 || !set_access_list("file", 0, ACL_READ))
        skip();
    assert_error(try_read("file", (struct untrusted_options){.uid = NOBODY}), "may not read");
    assert_ok(try_read("file", (struct untrusted_options){.uid = NOBODY - 1}));
    assert_error(try_read("file", (struct untrusted_options){.uid = ANY_USER}), "any user");
    require(set_access_list("file", ACL_READ, ACL_READ));
    assert_ok(try_read("file", (struct untrusted_options){.uid = ANY_USER}));
    require(set_access_list("file", ACL_READ, 0));
    assert_ok(try_read("file", (struct untrusted_options){.uid = NOBODY}));
    assert_error(try_read("file", (struct untrusted_options){.uid = NOBODY - 1}), "may not read");
}

TEST(root_reads_nothing_in_proc_for_a_user)
{
    if (geteuid() != 0)
        skip();
    assert_error(try_read("/proc/self/maps", (struct untrusted_options){.uid = NOBODY}),
                 "may not read");
}

static struct object *open_copy_of_self(void)
{
    cleanup_buffer struct buffer image = {0};
    assert_ok(read_file("/proc/self/exe", PROGRAM_MAX, &image));
    write_file("copy", image.data, image.length, 0755);
    struct object *object = NULL;
    assert_ok(object_open(&(struct object_request){.path = "copy"}, &object));
    return object;
}

TEST(a_file_that_shrinks_gives_failures_and_no_signal)
{
    cleanup(object_destroy_pointer) struct object *object = open_copy_of_self();
    struct object_section section;
    uint8_t byte;
    assert_true(object_read(object, object_entry(object), &byte, 1));
    assert_true(object_is_unchanged(object));
    require(truncate("copy", 0) == 0);
    assert_false(object_read(object, object_entry(object), &byte, 1));
    assert_false(object_section(object, ".eh_frame", &section));
    assert_false(object_is_unchanged(object));
}

TEST(a_file_that_is_overwritten_gives_its_own_bytes_or_none)
{
    /* A small, new file is copied into memory, even with an old time. */
    for (int is_large = 0; is_large < 2; is_large++) {
        static const uint8_t zeros[1 << 16];
        struct object *object = NULL;
        char magic[SELFMAG] = "";
        object_destroy(open_copy_of_self());
        require(truncate("copy", is_large ? 9 << 20 : sizeof(zeros)) == 0);
        require(utimes("copy", (struct timeval[]){{1}, {1}}) == 0);
        const struct object_request request = {.path = "copy", .pid = (uint32_t)getpid()};
        assert_ok(object_open(&request, &object));
        write_file("copy", zeros, sizeof(zeros), 0755);
        assert_int_equal(object_copy(object, 0, magic, SELFMAG), !is_large);
        assert_true(is_large || memcmp(magic, ELFMAG, SELFMAG) == 0);
        assert_int_equal(object_is_unchanged(object), !is_large);
        object_destroy(object);
    }
}

TEST(a_deleted_file_stays_readable_without_a_descriptor)
{
    int lowest_free = dup(0);
    close(lowest_free);
    cleanup(object_destroy_pointer) struct object *object = open_copy_of_self();
    cleanup_close int next = dup(0);
    assert_int_equal(next, lowest_free);
    require(unlink("copy") == 0);
    struct object_section section;
    assert_true(object_section(object, ".eh_frame", &section));
    assert_false(object_is_library(object));
}

TEST(another_file_at_the_path_is_refused)
{
    cleanup(object_destroy_pointer) struct object *object = open_copy_of_self();
    struct object *other = NULL;
    struct object_request request = {.path = "copy", .inode = object->status.st_ino + 1};
    assert_error(object_open(&request, &other), "not the file that ran");
    request = (struct object_request){.path = "copy", .identity = object_identity(object) + 1};
    assert_error(object_open(&request, &other), "not the file that ran");
    request = (struct object_request){
        .path = "copy", .build_id = (const uint8_t *)"12", .build_id_size = 2};
    assert_error(object_open(&request, &other), "its build id differs");
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(only_regular_files_of_bounded_size_are_read),
        IN_SCRATCH(nothing_leads_out_of_a_root),
        IN_SCRATCH(root_reads_for_a_user_only_what_that_user_may),
        IN_SCRATCH(a_group_counts_only_for_its_members),
        IN_SCRATCH(an_access_control_list_denies_and_grants),
        IN_SCRATCH(root_reads_nothing_in_proc_for_a_user),
        IN_SCRATCH(a_file_that_shrinks_gives_failures_and_no_signal),
        IN_SCRATCH(a_file_that_is_overwritten_gives_its_own_bytes_or_none),
        IN_SCRATCH(a_deleted_file_stays_readable_without_a_descriptor),
        IN_SCRATCH(another_file_at_the_path_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
