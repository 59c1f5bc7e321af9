// Causes file, block, signal, timer, network and scheduler events.
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void ignore(int signal) { (void)signal; }

int main(void) {
    int file = open("written", O_WRONLY | O_CREAT, 0600);
    if (write(file, "hi", 2) != 2 || fsync(file) || close(file) || unlink("written")) return 1;

    signal(SIGUSR1, ignore);
    raise(SIGUSR1);

    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof own;
    int udp = socket(AF_INET, SOCK_DGRAM, 0);
    if (bind(udp, (void *)&own, size) || getsockname(udp, (void *)&own, &size)) return 1;
    if (sendto(udp, "hi", 2, 0, (void *)&own, size) != 2) return 1;

    if (fork()) wait(NULL);
    return usleep(1000);
}
