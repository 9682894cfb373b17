// A FileInspector starts its opener from /proc/self/exe, which here is the test program.
#include <gmock/gmock.h>

#include "trace/files/file_inspector.h"

int main(int argc, char** argv) {
    if (argc == 1 && argv[0] == heaptap::kInspectorName) return heaptap::serve_as_inspector();
    testing::InitGoogleMock(&argc, argv);
    return RUN_ALL_TESTS();
}
