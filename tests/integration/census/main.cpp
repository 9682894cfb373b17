// A CensusClient starts its helper from /proc/self/exe, which here is the test program.
#include <gmock/gmock.h>

#include "heap/looks/census_client.h"

int main(int argc, char** argv) {
    if (argc == 1 && argv[0] == heaptap::looks::kHelperName) return heaptap::looks::serve_as_census_helper();
    testing::InitGoogleMock(&argc, argv);
    return RUN_ALL_TESTS();
}
