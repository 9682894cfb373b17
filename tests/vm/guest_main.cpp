#include <gmock/gmock.h>

#include <cstdio>

#include "support/guest.h"

int main(int argc, char** argv) {
    if (!heaptap::test::in_guest()) {
        std::fputs("These tests trace the whole system, so they run only in a guest. Use tests/vm/run.\n", stderr);
        return 2;
    }
    testing::InitGoogleMock(&argc, argv);
    return RUN_ALL_TESTS();
}
