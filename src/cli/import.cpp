#include <iostream>

#include "base/file.h"
#include "base/limits.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "importers/importer.h"

namespace reckon::cli {

int import_config(const ImportOptions& options) {
  const importers::Imported imported = importers::import_config(read_text_file(options.file, 4 * kMiB), options.file);
  File::append_to("-").write(imported.yaml);
  for (const std::string& note : imported.notes) std::cerr << note << '\n';
  return 0;
}

}  // namespace reckon::cli
