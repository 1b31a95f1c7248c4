/* A disk that fails, for LD_PRELOAD. It counts the calls that change files under FAULT_UNDER.
 *
 * FAULT_KILL_AT=N    kills the process in place of the Nth call.
 * FAULT_FULL_FROM=N  from the Nth on, those that need space fail with ENOSPC.
 * FAULT_LOG          gets a line for each call, and says what each sync has made durable.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static const char *under;
static long kill_at, full_from;
static atomic_long calls;
static int log_file;

__attribute__((constructor)) static void start(void) {
    kill_at = atol(getenv("FAULT_KILL_AT") ?: "0");
    full_from = atol(getenv("FAULT_FULL_FROM") ?: "0");
    log_file = open(getenv("FAULT_LOG"), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    under = getenv("FAULT_UNDER");
    /* A child, which only reads a file on trial, would start the log afresh. */
    unsetenv("LD_PRELOAD");
}

/* A run that fails leaves tasks behind, and they crash now and then if libraries are torn down
 * under them. Here that crashes every time. */
__attribute__((destructor)) static void end(void) {
    abort();
}

static int is_watched(const char *path) {
    return under && strncmp(path, under, strlen(under)) == 0;
}

/* Counts a call, and says whether the disk is full for it. */
static int step(const char *path) {
    if (!is_watched(path)) return 0;
    long call = ++calls;
    if (kill_at && call >= kill_at) kill(getpid(), SIGKILL);
    dprintf(log_file, "call\n");
    if (!full_from || call < full_from) return 0;
    errno = ENOSPC;
    return 1;
}

static const char *path_of(int file, char path[PATH_MAX]) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return path;
}

static int step_on(int file) {
    char path[PATH_MAX];
    return step(path_of(file, path));
}

/* A file's sync keeps its content, and only its folder's sync keeps its name. */
static int sync_file(int file) {
    char path[PATH_MAX];
    struct stat status;
    if (step(path_of(file, path))) return -1;
    if (fstat(file, &status)) return -1;
    if (S_ISDIR(status.st_mode)) {
        DIR *folder = opendir(path);
        for (struct dirent *entry; folder && (entry = readdir(folder));)
            dprintf(log_file, "name %s/%s\n", path, entry->d_name);
        if (folder) closedir(folder);
    } else {
        dprintf(log_file, "content %lu %ld %ld.%ld\n", status.st_ino, status.st_size,
                status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    }
    return 0;
}

int fsync(int file) { return sync_file(file); }

int fdatasync(int file) { return sync_file(file); }

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
    va_end(rest);
    return flags & O_CREAT && step(path) ? -1 : REAL(open64)(path, flags, mode);
}

ssize_t write(int file, const void *bytes, size_t count) {
    return step_on(file) ? -1 : REAL(write)(file, bytes, count);
}

/* GDAL writes through stdio. */
size_t fwrite(const void *items, size_t size, size_t count, FILE *stream) {
    return step_on(fileno(stream)) ? 0 : REAL(fwrite)(items, size, count, stream);
}

int mkdir(const char *path, mode_t mode) {
    return access(path, F_OK) && step(path) ? -1 : REAL(mkdir)(path, mode);
}

int rename(const char *from, const char *to) { return step(to) ? -1 : REAL(rename)(from, to); }

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return step(to) ? -1 : REAL(linkat)(from_folder, from, to_folder, to, flags);
}

int unlink(const char *path) {
    step(path);
    return REAL(unlink)(path);
}
