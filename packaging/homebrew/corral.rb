class Corral < Formula
  desc "Sandbox for AI coding agents"
  license "MIT"
  # scripts/install-homebrew fills this in.
  head "@SOURCE@", using: :git, branch: "main"

  depends_on "boost" => :build
  depends_on "cmake" => :build
  depends_on "fmt" => :build
  depends_on "nlohmann-json" => :build
  depends_on "tomlplusplus" => :build
  depends_on "brotli"
  depends_on "libnghttp2"
  depends_on macos: :ventura
  depends_on "openssl@3"
  depends_on "yaml-cpp"
  depends_on "zstd"

  def install
    system "cmake", "-S", ".", "-B", "build", *std_cmake_args
    system "cmake", "--build", "build"
    system "cmake", "--install", "build"
  end

  # Homebrew runs this in a Seatbelt sandbox, and they do not nest, so it launches nothing.
  test do
    (testpath/"project").mkpath
    cd "project" do
      assert_match "(deny default", shell_output("#{bin}/corral export seatbelt")
      assert_match "cannot be enforced", shell_output("#{bin}/corral explain --cpus 1 2>&1", 125)
    end
  end
end
