// mangled SECONDS: spends its time in a method of a template in a namespace.
#include "workload.h"

namespace shop {
template <typename T> struct Till {
    DISTINCT void count(T seconds) {
        burn(seconds);
    }
};
} // namespace shop

int main(int argc, char **argv) {
    shop::Till<double>().count(number_argument(argc, argv, 1));
    return 0;
}
