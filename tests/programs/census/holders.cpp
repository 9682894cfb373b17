// usage: holders SHAPE. Builds that shape of held and lost blocks and prints a line. For each line that it then reads,
// it adds as many orders as it has, and answers with the address of the newest.
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <pthread.h>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace shop {
struct Thing {
    virtual ~Thing() = default;
};
struct Order : Thing {
    long amounts[4] = {};
};
struct Session : Thing {
    std::string cookie = std::string(199, 'c');
};
struct Link : Thing {
    Link* next = nullptr;
    long padding[2] = {};
};
struct Ring : Thing {
    char* name = nullptr;
    Ring* next = nullptr;
    long padding[2] = {};
};
struct Shop {
    std::vector<std::shared_ptr<Order>> orders;
    std::vector<Link*> links;
};
}  // namespace shop

constexpr int kMany = 10'000;

// Far enough apart to be separate variables without symbols.
alignas(2048) std::vector<std::unique_ptr<shop::Order>> open_orders;
alignas(2048) void* volatile cursor;
alignas(2048) std::map<int, int> prices;
alignas(2048) shop::Shop* volatile the_shop;
alignas(2048) volatile std::uintptr_t hidden[3];

void add_orders(std::size_t count) {
    while (count-- > 0) open_orders.push_back(std::make_unique<shop::Order>());
}

/// Returns the one in the middle.
shop::Link* make_list(shop::Link** head) {
    shop::Link* middle = nullptr;
    for (int count = 1; count <= kMany; count++) {
        auto* link = new shop::Link;
        link->next = *head;
        *head = link;
        if (count == kMany / 2) middle = link;
    }
    return middle;
}

void lose() {
    for (int count = 0; count < kMany; count++) cursor = new shop::Session;
    for (int count = 0; count < 100; count++) {
        char* name = static_cast<char*>(calloc(1, 100));  // at a lower address than the ring that it hangs from
        auto* ring = new shop::Ring;
        ring->name = name;
        ring->next = new shop::Ring;
        ring->next->next = ring;
        cursor = ring;
    }
    cursor = nullptr;
}

void hide() {
    const auto start = reinterpret_cast<std::uintptr_t>(calloc(1, 1000));
    hidden[0] = start + 500;
    hidden[1] = reinterpret_cast<std::uintptr_t>(calloc(1, 1000)) | 0xabcdULL << 48U | 1U;
    epoll_event event{.events = EPOLLIN, .data = {.ptr = calloc(1, 1000)}};
    epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, STDIN_FILENO, &event);
    void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *static_cast<void**>(page) = calloc(1, 1000);
}

void* make(std::string_view shape) {
    shop::Link* head = nullptr;
    add_orders(kMany);
    if (shape == "lost") lose();
    if (shape == "hidden") hide();
    for (std::size_t size = 8000; shape == "sizes" && size < 80'000; size += 1000) {
        auto* block = static_cast<void**>(calloc(1, size));
        *block = cursor;
        cursor = block;
    }
    if (shape == "stray") return make_list(&head);
    if (shape == "local") return make_list(&head), head;
    if (shape == "shared") cursor = open_orders[5].get();
    if (shape == "tree") {
        for (int key = 0; key < kMany; key++) prices[key] = key;
        cursor = &*prices.find(kMany / 3);
    }
    if (shape == "shop") {
        the_shop = new shop::Shop;
        for (int count = 0; count < kMany; count++) the_shop->orders.push_back(std::make_shared<shop::Order>());
        for (int count = 0; count < kMany; count++) the_shop->links.push_back(new shop::Link);
    }
    if (shape == "unjoined") {
        for (int count = 0; count < 5; count++) {
            pthread_t thread{};
            pthread_create(
                &thread, nullptr, [](void* nothing) { return nothing; }, nullptr);
        }
    }
    return nullptr;
}

/// Leaves the words of its callees far below the stack pointer.
[[gnu::noipa]] void* make_deep(std::string_view shape) {
    volatile char depth[1 << 16];
    depth[0] = 0;
    void* result = make(shape);
    return depth[0] == 0 ? result : nullptr;
}

int main(int /*argc*/, char** argv) {
    void* volatile local = make_deep(argv[1]);
    dprintf(STDOUT_FILENO, "ready\n");
    for (char line[64] = {}; read(STDIN_FILENO, line, sizeof line) > 0;) {
        add_orders(open_orders.size());
        dprintf(STDOUT_FILENO, "%lu\n", reinterpret_cast<std::uintptr_t>(open_orders.back().get()));
    }
    cursor = local;
    _exit(0);
}
