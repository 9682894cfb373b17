// usage: redis_client PORT. Keeps a Redis on loopback busy with batches of SETs, of which about 1 MB a second are new
// keys. It waits for each batch, so the two together take one core. It prints as time_requests does.
#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "workloads/timed_requests.h"

enum { BATCH = 16, OLD_KEYS = 1000000, NEW_KEYS_A_SECOND = 4250, VALUE_BYTES = 150, REPLY_BYTES = 5 };
static int server;

static void send_batch(uint64_t elapsed) {
    static uint64_t added, turn;
    char text[BATCH * 2 * VALUE_BYTES];
    int length = 0;
    for (int command = 0; command < BATCH; command++) {
        const int is_new = added < elapsed * NEW_KEYS_A_SECOND / kSecond;
        length += snprintf(text + length, sizeof text - length, "SET %s:%lu v%0*d\r\n", is_new ? "new" : "key",
                           is_new ? added++ : turn++ * 7919 % OLD_KEYS, VALUE_BYTES - 1, 0);
    }
    if (write(server, text, length) != length || recv(server, text, (size_t)BATCH * REPLY_BYTES, MSG_WAITALL) <= 0)
        exit(1);
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    const struct sockaddr_in address = {AF_INET, htons(strtol(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (const struct sockaddr*)&address, sizeof address) != 0) return 1;
    time_requests(send_batch);
}
