/* Preloaded into perf or rperf, this stands in for the kernel's counters, so that both see the same counts.
 *
 *   FAKE_PMU_LOG=FILE     appends a line for each event that is opened
 *   FAKE_PMU_CLOCK=1      time stands still while no child ends; each takes longer, and counts more, than the last
 *   FAKE_PMU_GROUP=N      refuses groups of more than N events
 *   FAKE_PMU_ERRNO=N      refuses every event
 *
 * Raw event 0xbad is not supported, 0xdead never runs, 0xf0 counts nothing and 0x50 runs half of the time.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define MOST 4096

static struct counter {
    int open, cpu, leader;
    uint64_t type, config, format, reads;
} counters[MOST];
static long children;

static int setting(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }
static int is_fake(int fd) { return fd >= 0 && fd < MOST && counters[fd].open; }

static int group_size(int leader) {
    int size = 0;
    for (int fd = 0; fd < MOST; fd++) size += counters[fd].open && counters[fd].leader == leader;
    return size;
}

static void log_event(const struct perf_event_attr *a, int cpu, int group) {
    FILE *log = getenv("FAKE_PMU_LOG") ? fopen(getenv("FAKE_PMU_LOG"), "a") : NULL;
    if (!log) return;
    fprintf(log, "type=%u config=%#llx,%#llx,%#llx bp=%u exclude=%d%d%d%d%d%d precise=%d pinned=%d exclusive=%d "
            "cpu=%d leader=%lx\n", a->type, a->config, a->config1, a->config2, a->bp_type, a->exclude_user,
            a->exclude_kernel, a->exclude_hv, a->exclude_idle, a->exclude_host, a->exclude_guest, a->precise_ip,
            a->pinned, a->exclusive, cpu, group < 0 ? -1 : counters[group].config);
    fclose(log);
}

long syscall(long number, ...) {
    long a[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(list, long);
    va_end(list);
    if (number != SYS_perf_event_open) return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);

    const struct perf_event_attr *attr = (void *)a[0];
    int cpu = a[2], group = a[3], most = setting("FAKE_PMU_GROUP");
    if ((errno = setting("FAKE_PMU_ERRNO"))) return -1;
    if (attr->config == 0xbad) return errno = ENOENT, -1;
    if (most && group >= 0 && group_size(group) >= most) return errno = EINVAL, -1;
    int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fd >= MOST) return errno = EMFILE, -1;
    counters[fd] = (struct counter){1, cpu, group < 0 ? fd : group, attr->type, attr->config, attr->read_format, 0};
    /* Probes for kernel features do not ask for times. */
    if (attr->read_format & PERF_FORMAT_TOTAL_TIME_ENABLED) log_event(attr, cpu, group);
    return fd;
}

/* A generic event counts the same under its x86 code, and on each kind of core. */
static uint64_t count(const struct counter *c) {
    static const uint64_t x86[] = {0x3c, 0xc0, 0x4f2e, 0x412e, 0xc4, 0xc5, 0x13c, 0xa9, 0x87};
    uint64_t config = c->type == PERF_TYPE_HARDWARE || c->type == PERF_TYPE_HW_CACHE ? (uint32_t)c->config : c->config;
    if (config == 0xf0 || config == 0xdead) return 0;
    for (uint64_t generic = 0; c->type >= PERF_TYPE_RAW && generic < sizeof x86 / sizeof *x86; generic++)
        if (c->config == x86[generic]) config = generic;
    uint64_t base = c->type == PERF_TYPE_SOFTWARE && config < 2 ? 200000000 : 900000007 / (1 + config % 9973 * 3);
    long growth = setting("FAKE_PMU_CLOCK") ? children * children : 1;
    return base / (c->type == PERF_TYPE_HW_CACHE ? 7 : 1) * (10 + c->cpu + growth) / 10;
}

ssize_t read(int fd, void *buffer, size_t size) {
    if (!is_fake(fd)) return REAL(read)(fd, buffer, size);
    struct counter *c = &counters[fd];
    uint64_t words[256], *at = words, reads = ++c->reads, enabled = reads * 200000000;
    int grouped = c->format & PERF_FORMAT_GROUP;
    *at++ = grouped ? (uint64_t)group_size(fd) : reads * count(c);
    *at++ = enabled;
    *at++ = c->config == 0xdead ? 0 : c->config == 0x50 ? enabled / 2 : enabled;
    for (int member = 0; member < MOST; member++) {
        if (grouped ? !counters[member].open || counters[member].leader != fd : member != fd) continue;
        if (grouped) *at++ = reads * count(&counters[member]);
        if (c->format & PERF_FORMAT_ID) *at++ = member;
    }
    size_t length = (at - words) * sizeof *at;
    if (length > size) return errno = ENOSPC, -1;
    memcpy(buffer, words, length);
    return length;
}

int ioctl(int fd, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    if (!is_fake(fd)) return REAL(syscall)(SYS_ioctl, fd, request, argument);
    if (request == PERF_EVENT_IOC_ID) *(uint64_t *)argument = fd;
    return 0;
}

int close(int fd) {
    if (is_fake(fd)) counters[fd].open = 0;
    return REAL(close)(fd);
}

pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage) {
    pid_t ended = REAL(wait4)(pid, status, options, usage);
    if (ended <= 0) return ended;
    children++;
    if (usage) usage->ru_utime = (struct timeval){0, 150000}, usage->ru_stime = (struct timeval){0, 50000};
    return ended;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_MONOTONIC || !setting("FAKE_PMU_CLOCK")) return REAL(clock_gettime)(clock, time);
    long milliseconds = 1000 + children * 243 + children * children * 7;
    *time = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
    return 0;
}
