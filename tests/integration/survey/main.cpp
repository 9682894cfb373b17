// A CensusClient starts its helper from /proc/self/exe, which here is the test program.
#include <gmock/gmock.h>

#include "survey/census_client.h"

int main(int argc, char** argv) {
    if (argc == 1 && argv[0] == heaptap::survey::kHelperName) return heaptap::survey::serve_as_census_helper();
    testing::InitGoogleMock(&argc, argv);
    return RUN_ALL_TESTS();
}
