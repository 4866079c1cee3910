#include "base/text_file.h"

#include <iconv.h>
#include <lzma.h>
#include <zlib.h>

#include <memory>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/utf8.h"

namespace reckon {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string decompress_xz(const std::string& packed, const std::string& path, size_t max_bytes) {
  constexpr uint64_t kDecoderMemory = uint64_t{1} << 30;
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> owner(&stream, lzma_end);
  lzma_ret state = lzma_stream_decoder(&stream, kDecoderMemory, LZMA_CONCATENATED);
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string text;
  std::string block(size_t{1} << 16, '\0');
  while (state == LZMA_OK && text.size() <= max_bytes) {
    stream.next_out = reinterpret_cast<uint8_t*>(block.data());
    stream.avail_out = block.size();
    state = lzma_code(&stream, LZMA_FINISH);
    text.append(block, 0, block.size() - stream.avail_out);
  }
  if (text.size() > max_bytes) {
    fail(Fault::kTooLarge, "cannot read " + path, concat("it unpacks to over ", max_bytes, " bytes"), "split it");
  }
  if (state != LZMA_STREAM_END) {
    fail(Fault::kBadInput, "cannot read " + path, "its xz data is cut off or damaged", "copy the file again");
  }
  return text;
}

std::string read_gzip(const std::string& path, size_t max_bytes) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::string text;
  std::string block(size_t{1} << 16, '\0');
  for (int size = 1; size > 0 && text.size() <= max_bytes; text.append(block, 0, std::max(size, 0)))
    size = gzread(file.get(), block.data(), static_cast<unsigned>(block.size()));
  if (text.size() > max_bytes)
    fail(Fault::kTooLarge, "cannot read " + path, concat("it unpacks to over ", max_bytes, " bytes"), "split it");
  int state = Z_ERRNO;
  gzerror(file.get(), &state);
  if (state != Z_OK)
    fail(Fault::kBadInput, "cannot read " + path, "its gzip data is cut off or damaged", "copy the file again");
  return text;
}

std::string convert(std::string bytes, const char* encoding, const std::string& path) {
  const std::unique_ptr<void, decltype(&iconv_close)> converter(iconv_open("UTF-8", encoding), iconv_close);
  std::string text(bytes.size() * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  if (iconv(converter.get(), &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) {
    fail(Fault::kBadInput, "cannot read " + path, concat("it is neither UTF-8 nor ", encoding, " text"),
         "save it as UTF-8");
  }
  text.resize(text.size() - out_left);
  return text;
}

// True for malformed UTF-8 that holds no well-formed sequence: a UTF-8 file with one damaged byte is not misread.
bool is_single_byte_text(std::string_view text) {
  bool malformed = false;
  char32_t c = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t length = utf8::decode(text, at, c);
    if (length > 1) return false;
    malformed = malformed || length == 0;
  }
  return malformed;
}

std::string to_utf8(std::string bytes, const std::string& path) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return convert(std::move(bytes), "UTF-16", path);
  if (bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0')) {
    const char* encoding = bytes[0] == '\0' ? "UTF-16BE" : "UTF-16LE";
    return convert(std::move(bytes), encoding, path);
  }
  if (bytes.starts_with(kByteOrderMark)) return bytes.substr(kByteOrderMark.size());
  return is_single_byte_text(bytes) ? convert(std::move(bytes), "Windows-1252", path) : bytes;
}

std::string with_plain_line_ends(std::string text) {
  size_t kept = text.find('\r');
  if (kept == std::string::npos) return text;
  for (size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r') {
      text[kept++] = text[at];
    } else if (text[at + 1] != '\n') {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
  return text;
}

}  // namespace

std::string read_text_file(const std::string& path, size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  if (text.starts_with("\3757zXZ\0"sv)) text = decompress_xz(text, path, max_bytes);
  if (lower(path).ends_with(".gz")) text = read_gzip(path, max_bytes);
  return with_plain_line_ends(to_utf8(std::move(text), path));
}

std::string read_utf8_file(const std::string& path, size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  char32_t c = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t length = utf8::decode(text, at, c);
    // No text holds a zero byte, and UTF-16 of plain letters would pass for UTF-8 but for those.
    if (length == 0 || c == 0) {
      fail(Fault::kBadInput, "cannot read " + path, concat("it is not UTF-8 text, at byte ", at),
           "copy it again from where it was made, or save it as UTF-8");
    }
    at += length;
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return with_plain_line_ends(std::move(text));
}

}  // namespace reckon
