// Work for a compiler.
#include <iostream>
#include <map>
#include <regex>
#include <sstream>
#include <unordered_map>

int main(int argc, char **argv) {
    std::map<std::string, std::unordered_map<int, std::regex>> patterns;
    std::ostringstream text;

    patterns[argv[0]].emplace(argc, std::regex(argv[argc - 1]));
    for (const auto &named : patterns)
        for (const auto &numbered : named.second)
            text << std::regex_replace(named.first, numbered.second, "$&");
    std::cout << text.str();
}
