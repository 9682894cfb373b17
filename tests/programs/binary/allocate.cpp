// Makes the linker bring in malloc and operator new.
#include <cstdlib>

int main(int count, char** /*arguments*/) {
    void* volatile block = std::malloc(count);
    std::free(block);
    int* volatile number = new int(count);
    delete number;
}
