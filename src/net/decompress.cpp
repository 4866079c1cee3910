#include "net/decompress.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "base/text.h"
#include "net/request.h"

namespace reckon::net {
namespace {

enum class Progress : uint8_t { kMore, kDone, kDamaged };

// Both decoders take what they can from `in`, and shrink `out` to what they wrote.
class Inflater {
 public:
  explicit Inflater(std::string_view start) {
    // "deflate" should have zlib's wrapper, but some clients send the bare stream.
    const auto byte = [&](size_t i) { return i < start.size() ? static_cast<uint8_t>(start[i]) : 1U; };
    const bool wrapped =
        start.starts_with("\x1F\x8B") || (byte(0) % 16 == Z_DEFLATED && (byte(0) * 256 + byte(1)) % 31 == 0);
    inflateInit2(&stream_, wrapped ? MAX_WBITS + 32 : -MAX_WBITS);
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  Progress step(std::string_view& in, std::span<char>& out) {
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int state = inflate(&stream_, Z_NO_FLUSH);
    in.remove_prefix(in.size() - stream_.avail_in);
    out = out.first(out.size() - stream_.avail_out);
    if (state != Z_STREAM_END) return state == Z_OK ? Progress::kMore : Progress::kDamaged;
    inflateReset(&stream_);  // A gzip file may have several members.
    return in.empty() ? Progress::kDone : Progress::kMore;
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder {
 public:
  Progress step(std::string_view& in, std::span<char>& out) {
    ZSTD_inBuffer source{in.data(), in.size(), 0};
    ZSTD_outBuffer target{out.data(), out.size(), 0};
    const size_t wanted = ZSTD_decompressStream(context_.get(), &target, &source);
    in.remove_prefix(source.pos);
    out = out.first(target.pos);
    if (wanted == 0 && in.empty()) return Progress::kDone;
    return ZSTD_isError(wanted) != 0 || source.pos + target.pos == 0 ? Progress::kDamaged : Progress::kMore;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

template <class Decoder>
Result<std::string> run(Decoder&& decoder, std::string_view bytes, size_t limit, ByteClaim& claim) {
  const size_t packed_size = bytes.size();
  std::string plain;
  std::string block(64 * kKiB, '\0');
  for (;;) {
    std::span<char> out(block);
    const Progress progress = decoder.step(bytes, out);
    if (plain.size() + out.size() > limit) {
      return Error{Fault::kTooLarge, "the request's body is too large",
                   concat("it decompresses to over ", limit, " bytes"), "send less, or raise limits.decompressed_body"};
    }
    if (!claim.resize(packed_size + plain.size() + out.size())) return memory_is_full();
    plain.append(out.data(), out.size());
    if (progress == Progress::kDone) return plain;
    if (progress == Progress::kDamaged) {
      return Error{Fault::kBadInput, "cannot decompress the request's body", "it is cut off or damaged",
                   "check that Content-Encoding names how it was compressed"};
    }
  }
}

}  // namespace

Result<std::string> decompress(std::string_view encoding, std::string_view bytes, size_t limit, ByteClaim& claim) {
  const std::string name = lower(encoding);
  if (name == "gzip" || name == "x-gzip" || name == "deflate") return run(Inflater(bytes), bytes, limit, claim);
  if (name == "zstd") return run(ZstdDecoder(), bytes, limit, claim);
  return Error{Fault::kUnsupportedEncoding, "cannot decompress the request's body",
               "the Content-Encoding " + quote(encoding) + " is not supported", "use gzip, deflate, zstd or none"};
}

}  // namespace reckon::net
