#include "callers/wrappers.h"

#include <algorithm>
#include <array>
#include <climits>
#include <vector>

#include "callers/frame_names.h"

namespace heaptap {
namespace {

/// A comma-separated list of names. A trailing `*` makes a name a prefix.
class NameSet {
  public:
    explicit NameSet(std::string_view list) {
        while (!list.empty()) {
            const std::string_view name = list.substr(0, list.find(", "));
            list.remove_prefix(std::min(list.size(), name.size() + 2));
            by_initial_[static_cast<unsigned char>(name.front())].push_back(name);
        }
    }

    [[nodiscard]] bool holds(std::string_view name) const {
        const auto fits = [name](std::string_view entry) {
            return entry.ends_with('*') ? name.starts_with(entry.substr(0, entry.size() - 1)) : name == entry;
        };
        return !name.empty() && std::ranges::any_of(by_initial_[static_cast<unsigned char>(name.front())], fits);
    }

  private:
    std::array<std::vector<std::string_view>, UCHAR_MAX + 1> by_initial_;
};

// Every name is given without its leading underscores.
constexpr std::string_view kWrappers =
    // Allocators and the C library
    "malloc, calloc, realloc, reallocarray, memalign, aligned_alloc, posix_memalign, valloc, pvalloc, mallocx, "
    "rallocx, je_*, rjem_*, tc_malloc*, tc_calloc, tc_realloc, tc_new*, tcmalloc::*, mi_malloc*, mi_zalloc*, "
    "mi_calloc*, mi_realloc*, mi_new*, mi_heap_*, mi_strdup, mi_strndup, strdup, strndup, wcsdup, asprintf*, "
    "vasprintf*, getline, getdelim, IO_getdelim, obstack_begin*, obstack_newchunk, "
    // gnulib, libiberty, git and their like
    "xmalloc, xcalloc, xrealloc, xzalloc, xmallocz, xnmalloc, xnrealloc, x2realloc, x2nrealloc, xreallocarray, "
    "xpalloc, ximalloc, xcharalloc, xstrdup, xstrndup, xmemdup, xmemdupz, xasprintf, xvasprintf, do_xmalloc, "
    // C++
    "operator new*, std::*, gnu_cxx::*, cxa_allocate_exception, boost::container::*, boost::unordered::*, "
    "absl::container_internal::*, "
    // Rust
    "alloc::*, hashbrown::*, core::*, rust_alloc*, rust_realloc, "
    "rdl_alloc*, rdl_realloc, rg_alloc*, rg_realloc, rustc::__r*, "
    // Redis and Valkey
    "zmalloc*, zcalloc*, zrealloc*, ztrymalloc*, ztrycalloc*, ztryrealloc*, zstrdup, valkey_malloc, valkey_calloc, "
    "valkey_realloc, sdsnewlen, sdstrynewlen, sdsnew, sdsdup, sdsempty, sdsMakeRoomFor*, "
    "sdsResize, sdsRemoveFreeSpace, sdsgrowzero, sdscat*, "
    // Python, Perl, Ruby and PHP
    "PyMem_*, PyObject_Malloc, PyObject_Calloc, PyObject_Realloc, Perl_safesysmalloc, Perl_safesyscalloc, "
    "Perl_safesysrealloc, ruby_xmalloc*, ruby_xcalloc*, ruby_xrealloc*, objspace_xmalloc*, objspace_xcalloc, "
    "objspace_xrealloc, zend_malloc, zend_calloc, zend_realloc, "
    // SQLite
    "sqlite3Malloc*, sqlite3Realloc, sqlite3MemMalloc, sqlite3MemRealloc, sqlite3_malloc*, sqlite3_realloc*, "
    "sqlite3DbMalloc*, sqlite3DbRealloc*, sqlite3DbStrDup, sqlite3DbStrNDup, mallocWithAlarm, dbMallocRawFinish, "
    "dbReallocFinish, "
    // GLib, OpenSSL, nginx, libuv, FFmpeg and cgo
    "g_malloc*, g_realloc*, g_try_malloc*, g_try_realloc*, g_slice_alloc*, g_strdup*, g_strndup, g_memdup*, "
    "CRYPTO_malloc, CRYPTO_zalloc, CRYPTO_realloc, CRYPTO_clear_realloc, CRYPTO_strdup, CRYPTO_strndup, "
    "CRYPTO_memdup, ngx_alloc, ngx_calloc, ngx_memalign, ngx_palloc*, ngx_pnalloc, ngx_pcalloc, uv__malloc, "
    "uv__calloc, uv__realloc, av_malloc*, av_calloc, av_realloc*, runtime.asmcgocall*, runtime.cgocall";

constexpr std::string_view kMemoryFunctions =
    "memset*, memcpy*, memmove*, mempcpy*, wmemset*, bzero*, explicit_bzero, strcpy*, strncpy*, stpcpy*, strcat*, "
    "int_malloc, int_realloc, int_memalign, sysmalloc*, runtime.mem*, runtime.malloc*, runtime.new*, runtime.make*, "
    "runtime.growslice, runtime.duff*, runtime.typedmemmove, runtime.systemstack*";

constexpr std::string_view kWrapperModules = "libstdc++.so*, libc++.so*, libjemalloc*, libtcmalloc*, libmimalloc*";
constexpr std::string_view kSystemModules = "[kernel], libc.so*, libc-2.*, ld-musl-*";

/// Strips glibc's internal prefixes, and the type from a Rust trait method.
std::string_view plain_name(std::string_view name) {
    name = qualified_name(name);
    if (const auto trait = name.find(" as "); name.starts_with("<T as ") || name.starts_with("<I as ")) {
        name.remove_prefix(trait + 4);
    }
    for (const std::string_view prefix : {"<", "__GI_", "__libc_"}) {
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    return name.substr(std::min(name.find_first_not_of('_'), name.size()));
}

}  // namespace

Role role_by_name(std::string_view function) {
    static const NameSet kWrapperSet(kWrappers);
    static const NameSet kToucherSet(kMemoryFunctions);
    const std::string_view name = plain_name(function);
    const auto has = [function](std::string_view part) { return function.find(part) != std::string_view::npos; };
    if (kWrapperSet.holds(name) || has("_Cfunc_") || has("._cgo_cmalloc")) return Role::Wrapper;
    return kToucherSet.holds(name) ? Role::Toucher : Role::Program;
}

Role role_by_origin(const Frame& frame) {
    static const NameSet kWrapperSet(kWrapperModules);
    static const NameSet kToucherSet(kSystemModules);
    // Inlined members of containers often carry no namespace in their names.
    const std::string_view file = frame.file ? *frame.file : std::string_view();
    if (file.starts_with("/rustc/") || file.find("/include/c++/") != std::string_view::npos) return Role::Wrapper;
    const std::string_view module = frame.module ? base_name(*frame.module) : "";
    if (kWrapperSet.holds(module)) return Role::Wrapper;
    return kToucherSet.holds(module) ? Role::Toucher : Role::Program;
}

}  // namespace heaptap
