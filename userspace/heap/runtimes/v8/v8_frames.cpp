// Node exports the offsets and type numbers of V8's objects for debuggers: deps/v8/tools/gen-postmortem-metadata.py.
#include "heap/runtimes/v8/v8.h"

#include <climits>

#include "heap/runtimes/text.h"

namespace heaptap::v8 {
namespace {

enum Field : std::uint8_t {
    kInstanceType,
    kSharedInfo,
    kFunctionType,
    kSharedInfoType,
    kScopeInfoType,
    kScriptType,
    kFirstNonStringType,
    kNameOrScopeInfo,
    kScript,
    kScriptName,
    kLocalCountIndex,
    kFirstVariableIndex,
    kStringLength,
    kCharacters,
    kFirstPart,
    kSecondPart,
    kActualString,
    kResource,
    kFields,
};

// The name of a member's symbol ends with its C++ type, which changes between versions.
constexpr std::array<std::string_view, kFields> kSymbols{"class_Map__instance_type__*",
                                                         "class_JSFunction__shared__*",
                                                         "type_JSFunction__JS_FUNCTION_TYPE",
                                                         "type_SharedFunctionInfo__*",
                                                         "type_ScopeInfo__*",
                                                         "type_Script__*",
                                                         "FirstNonstringType",
                                                         "class_SharedFunctionInfo__name_or_scope_info__*",
                                                         "class_SharedFunctionInfo__script*",
                                                         "class_Script__name__*",
                                                         "scopeinfo_idx_ncontextlocals",
                                                         "scopeinfo_idx_first_vars",
                                                         "class_String__length__*",
                                                         "class_SeqOneByteString__chars__*",
                                                         "class_ConsString__first__*",
                                                         "class_ConsString__second__*",
                                                         "class_ThinString__actual__*",
                                                         "class_ExternalString__resource__*"};

class FunctionNamer {
  public:
    FunctionNamer(const RuntimeDescription& description, MemoryReader& memory)
        : fields_(description.fields), memory_(memory) {}

    SourceFrame function_of(std::uint64_t shared_info) {
        if (type_of(shared_info) != fields_[kSharedInfoType]) return {};
        const std::uint64_t named = word(shared_info, fields_[kNameOrScopeInfo]);
        const std::string own = type_of(named) == fields_[kScopeInfoType] ? name_in_scope(named) : text_of(named);
        SourceFrame frame{.function = own.empty() ? "(anonymous)" : own};
        const std::uint64_t script = word(shared_info, fields_[kScript]);
        if (type_of(script) != fields_[kScriptType]) return frame;
        if (std::string file = text_of(word(script, fields_[kScriptName])); !file.empty()) frame.file = std::move(file);
        return frame;
    }

  private:
    static constexpr std::uint64_t kTag = 1;

    std::uint64_t word(std::uint64_t object, std::uint64_t offset) {
        return memory_.value_at<std::uint64_t>(object - kTag + offset).value_or(0);
    }
    std::optional<int> type_of(std::uint64_t object) {
        const std::uint64_t map = (object & kTag) != 0 ? word(object, 0) : 0;
        if ((map & kTag) == 0) return std::nullopt;
        return static_cast<std::uint16_t>(word(map, fields_[kInstanceType]));
    }
    bool is_string(std::uint64_t object) { return type_of(object).value_or(INT_MAX) < fields_[kFirstNonStringType]; }

    /// Empty for anything but a string.
    std::string text_of(std::uint64_t string, int depth = 0) {
        enum Form : std::uint8_t { Sequential = 0, Joined = 1, External = 2, Thin = 5 };
        constexpr unsigned kOneByte = 8;
        constexpr int kMaxDepth = 4;
        constexpr std::uint32_t kMaxLength = 256;
        if (!is_string(string) || depth > kMaxDepth) return "";
        const unsigned type = type_of(string).value_or(0);
        const auto part = [&](Field field) { return text_of(word(string, fields_[field]), depth + 1); };
        std::uint64_t characters = string - kTag + fields_[kCharacters];
        switch (type & 7U) {
            case Sequential:
                break;
            case External:
                characters = word(string, fields_[kResource] + 8);  // the cached pointer to the resource's data
                break;
            case Joined:
                return part(kFirstPart) + part(kSecondPart);
            case Thin:
                return part(kActualString);
            default:
                return "";
        }
        const std::size_t character_bytes = (type & kOneByte) != 0 ? 1 : 2;
        ByteBuffer bytes(character_bytes * std::min<std::uint32_t>(word(string, fields_[kStringLength]), kMaxLength));
        const bool is_read =
            memory_.read(characters, std::as_writable_bytes(std::span(bytes))) == MemoryReader::Result::Read;
        return is_read ? from_wide_text(bytes, character_bytes) : "";
    }

    /// After a ScopeInfo's fixed part come the names of its variables, or one table of them; then a number for each;
    /// then the function's own name, and the one that V8 inferred for it.
    std::string name_in_scope(std::uint64_t scope) {
        constexpr std::uint64_t kSlotsTried = 4;
        const auto slot = [&](std::uint64_t index) { return word(scope, 8 * (index + 1)); };
        const std::uint64_t variables = slot(fields_[kLocalCountIndex]) >> 32U;
        std::uint64_t first = fields_[kFirstVariableIndex];
        if (variables != 0) first += variables + (is_string(slot(first)) ? variables : 1);
        for (std::uint64_t index = first; index < first + kSlotsTried; index++) {
            const std::uint64_t value = slot(index);
            if ((value & kTag) != 0 && !is_string(value)) break;  // the outer scope, or the next object
            if (std::string text = text_of(value); !text.empty()) return text;
        }
        return "";
    }

    std::span<const std::int32_t> fields_;
    MemoryReader& memory_;
};

}  // namespace

RuntimeDescription describe(const LoadedRuntime& runtime) {
    constexpr int kFunctionTypes = 16;  // classes and built-in constructors follow plain functions
    const DefinedSymbols symbols(runtime.file);
    RuntimeDescription description{.state = RuntimeDescription::State::Readable};
    auto& fields = description.fields;
    for (std::size_t field = 0; field < kFields; field++) {
        const auto value = symbols.value_of<std::int32_t>("v8dbg_" + std::string(kSymbols.at(field)));
        if (!value) return {};
        fields.at(field) = *value;
    }
    if (symbols.value_of<std::int32_t>("v8dbg_SmiShiftSize") == 0) return {};  // its pointers are compressed
    description.layout.v8 = {.instance_type = static_cast<std::uint16_t>(fields[kInstanceType]),
                             .first_function_type = static_cast<std::uint16_t>(fields[kFunctionType]),
                             .last_function_type = static_cast<std::uint16_t>(fields[kFunctionType] + kFunctionTypes),
                             .shared_info = static_cast<std::uint16_t>(fields[kSharedInfo])};
    return description;
}

std::vector<SourceFrame> name(const RuntimeDescription& description, MemoryReader& memory, std::uint64_t frame) {
    return {FunctionNamer(description, memory).function_of(frame & GENERATED_VALUE_MASK)};
}

}  // namespace heaptap::v8
