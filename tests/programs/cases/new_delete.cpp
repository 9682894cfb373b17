// Some allocators serve new and sized delete without malloc or free.
#include <new>

#include "case.h"

namespace shop {
struct Item {
    char bytes[1000];
};
struct alignas(256) Wide {
    char bytes[512];
};

SITE void objects() {
    for (int i = 0; i < 100; i++) {
        auto* item = static_cast<Item*>(keep(new Item));
        if (i % 2) delete item;
    }
}

SITE void arrays() {
    delete[] static_cast<char*>(keep(new char[500]));
    keep(new (std::nothrow) char[700]);
}

SITE void aligned() {
    delete static_cast<Wide*>(keep(new Wide));
    keep(new Wide);
}
}  // namespace shop

int main() {
    shop::objects();
    shop::arrays();
    shop::aligned();
}
