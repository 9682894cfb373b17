// Serves the files of one folder at another, for a test to freeze with SIGSTOP. Prints a line once it is mounted.
// usage: fuse_mirror FOLDER MOUNT_POINT
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdio.h>
#include <unistd.h>

static int folder;

static int get_attributes(const char* path, struct stat* status, struct fuse_file_info* file) {
    return fstatat(folder, path + 1, status, AT_EMPTY_PATH) == 0 ? 0 : -errno;
}

static int read_file(const char* path, char* bytes, size_t size, off_t offset, struct fuse_file_info* file) {
    const int source = openat(folder, path + 1, O_RDONLY);
    const ssize_t count = pread(source, bytes, size, offset);
    close(source);
    return count < 0 ? -EIO : (int)count;
}

// Without this, the kernel would learn not to ask, and closing a file would not wait for the server.
static int flush(const char* path, struct fuse_file_info* file) { return 0; }

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    folder = open(argv[1], O_PATH);
    const struct fuse_operations operations = {.getattr = get_attributes, .read = read_file, .flush = flush};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
    struct fuse* mirror = fuse_new(&arguments, &operations, sizeof operations, NULL);
    if (!mirror || fuse_mount(mirror, argv[2]) != 0) return 1;
    dprintf(STDOUT_FILENO, "mounted\n");
    return fuse_loop(mirror);
}
