test('callcheck',
     [extra_files(['Bytecode.hs', 'Main.hs', 'Support.hs']), req_interp, unless(arch('x86_64'), skip)],
     run_command,
     ['{compiler} -v0 -w -ignore-dot-ghci -package-env - -fprefer-byte-code Main.hs -e main'])
