#include <unordered_map>

#include "heap/runtimes/python/line_table.h"
#include "heap/runtimes/python/python.h"
#include "heap/runtimes/text.h"

namespace heaptap::python {
namespace {

std::uint64_t code_id(std::uint64_t frame) { return (frame & GENERATED_VALUE_MASK) >> PYTHON_CODE_SHIFT; }

class CodeTable final : public CopiedCode {
  public:
    explicit CodeTable(int minor_version) : minor_version_(minor_version) {}

    void add(const code_piece_event& piece, ByteSpan bytes, const std::function<bool(std::uint64_t)>& take) override {
        constexpr std::uint64_t kBytesPerCode = 192;
        const auto found = codes_.find(piece.code);
        // A code object that is sent again has not changed, so ignore the repeat.
        if (found != codes_.end() && piece.part == CODE_NAME) found->second.is_whole |= !found->second.lines.empty();
        if (found == codes_.end() ? piece.part != CODE_NAME : found->second.is_whole) return;
        if (!take(bytes.size() + (found == codes_.end() ? kBytesPerCode : 0))) return;
        Code& code = codes_[piece.code];
        code.first_line = piece.first_line;
        if (piece.part == CODE_LINES) {
            code.lines.insert(code.lines.end(), bytes.begin(), bytes.end());
        } else {
            (piece.part == CODE_NAME ? code.name : code.file) = from_wide_text(bytes, piece.character_bytes);
        }
    }

    [[nodiscard]] std::vector<SourceFrame> name(std::uint64_t frame) const override {
        const auto found = codes_.find(code_id(frame));
        if (found == codes_.end()) return {};
        const Code& code = found->second;
        const std::uint32_t position = frame % PYTHON_ENTRY_MARK;
        const bool has_begun = position != PYTHON_ENTRY_MARK - 1;
        return {{.function = code.name,
                 .file = code.file,
                 .line = has_begun ? line_at(code.lines, minor_version_, code.first_line, position) : std::nullopt}};
    }

  private:
    struct Code {
        std::string name;
        std::string file;
        ByteBuffer lines;
        std::uint32_t first_line = 0;
        bool is_whole = false;  // false while its line table is being sent for the first time
    };

    int minor_version_;
    std::unordered_map<std::uint64_t, Code> codes_;
};

}  // namespace

std::unique_ptr<CopiedCode> make_code_table(const RuntimeDescription& description) {
    return std::make_unique<CodeTable>(description.layout.python.minor_version);
}

std::vector<std::uint64_t> merge_frames(const AppendedFrames& stack) {
    std::vector<std::uint64_t> merged;
    std::span<const std::uint64_t> left = stack.appended;
    // Takes the frames of one call of the interpreter. Returns whether it found the last of them.
    const auto take_call = [&] {
        while (!left.empty()) {
            const std::uint64_t frame = left.front();
            left = left.subspan(1);
            if (code_id(frame) != 0) merged.push_back(frame & ~std::uint64_t{PYTHON_ENTRY_MARK});
            if ((frame & PYTHON_ENTRY_MARK) != 0) return true;
        }
        return false;
    };
    for (const std::uint64_t native : stack.native) {
        const std::size_t before = merged.size();
        const bool interprets =
            std::ranges::any_of(stack.interpreter, [&](AddressRange code) { return code.contains(native); });
        const bool is_cut = interprets && !take_call() && stack.are_cut_short;
        if (merged.size() == before) merged.push_back(native);
        if (is_cut) break;
    }
    while (take_call()) continue;  // frames beyond the end of the native walk
    return merged;
}

}  // namespace heaptap::python
