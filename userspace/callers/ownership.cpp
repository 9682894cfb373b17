#include "callers/ownership.h"

#include <algorithm>

#include "callers/frame_names.h"
#include "callers/wrappers.h"

namespace heaptap {
namespace {

using Words = std::initializer_list<std::string_view>;

bool contains_any(std::string_view text, Words parts) {
    return std::ranges::any_of(parts,
                               [text](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool starts_with_any(std::string_view text, Words starts) {
    return std::ranges::any_of(starts, [text](std::string_view start) { return text.starts_with(start); });
}

bool in_package(std::string_view path) {
    return contains_any(path, {"/site-packages/", "/dist-packages/", "/node_modules/"});
}
bool in_python_library(std::string_view path) { return contains_any(path, {"/lib/python3", "/lib64/python3"}); }

/// Whether `file` is third-party or generated source that is compiled into the program.
bool is_borrowed_source(std::string_view file) {
    return starts_with_any(file, {"/usr/include/", "/usr/local/include/", "/usr/lib", "/usr/share/", "/usr/local/go/",
                                  "/rustc/"}) ||
           contains_any(file, {"/include/c++/", "/.cargo/", "/pkg/mod/", "/vendor/", "third_party/", "/_deps/",
                               "/.conan", "/vcpkg_installed/", ".pb."});
}

}  // namespace

Ownership ownership_of(const Frame& frame) {
    const std::string_view file = frame.file ? std::string_view(*frame.file) : "";
    if (!is_script(frame)) {
        const std::string_view module = frame.module ? std::string_view(*frame.module) : "";
        const bool is_others = in_package(module) || in_python_library(module) ||
                               starts_with_any(module, {"/usr/lib", "/lib", "["}) ||
                               contains_any(module, {"/jvm/", "/jdk", "/openjdk"}) ||
                               starts_with_any(base_name(module), {"python", "libpython", "node", "libnode", "libjvm"});
        return file.empty() || is_others || is_borrowed_source(file) ? Ownership::Runtime : Ownership::Own;
    }
    // A package's entry point, such as gunicorn, is a script without an extension in a `bin` folder.
    const std::string_view name = base_name(file);
    const bool is_command = name.find('.') == std::string_view::npos && file.ends_with("/bin/" + std::string(name));
    const bool is_java_library =
        frame.module == "[java]" &&
        starts_with_any(file, {"org/apache/", "org/eclipse/", "org/springframework/", "io/netty/", "io/grpc/",
                               "com/google/", "com/fasterxml/", "kotlin/", "scala/"});
    if (in_package(file) || is_command || is_java_library) return Ownership::Package;
    const bool is_standard =
        in_python_library(file) || starts_with_any(file, {"<frozen ", "node:"}) ||
        (frame.module == "[java]" && starts_with_any(file, {"java/", "javax/", "jdk/", "sun/", "com/sun/"}));
    return is_standard ? Ownership::Standard : Ownership::Own;
}

std::optional<std::size_t> own_position(const Snapshot& snapshot, const Stack& stack, std::size_t caller) {
    constexpr std::ptrdiff_t kMaxFramesOfDirectCall = 3;
    if (caller >= stack.size()) return std::nullopt;
    const auto is_own = [&](FrameId id) {
        return snapshot.frame(id).line && ownership_of(snapshot.frame(id)) == Ownership::Own;
    };
    const auto own = std::find_if(stack.begin() + static_cast<std::ptrdiff_t>(caller), stack.end(), is_own);
    if (own == stack.end()) return std::nullopt;
    const auto between = std::count_if(stack.begin(), own, [&](FrameId id) {
        const Frame& frame = snapshot.frame(id);
        return is_script(frame) == is_script(snapshot.frame(*own)) && !frame.inlined &&
               role_by_origin(frame) == Role::Program;
    });
    const bool is_outermost = std::none_of(own + 1, stack.end(), is_own);
    return is_outermost && between > kMaxFramesOfDirectCall ? std::nullopt
                                                            : std::optional<std::size_t>(own - stack.begin());
}

Stack frames_from_caller(const Snapshot& snapshot, const Stack& stack, std::size_t caller) {
    Stack listed(stack.begin() + static_cast<std::ptrdiff_t>(std::min(caller, stack.size())), stack.end());
    if (!listed.empty() && is_script(snapshot.frame(listed.front())))
        std::erase_if(listed, [&](FrameId id) { return ownership_of(snapshot.frame(id)) == Ownership::Runtime; });
    return listed;
}

}  // namespace heaptap
