test('callcheck',
     [extra_files(['Bytecode.hs', 'Main.hs', 'Prim.cmm', 'Support.hs']), req_interp, unless(arch('x86_64'), skip)],
     run_command,
     ['{compiler} -v0 -w -ignore-dot-ghci -package-env - -c -dynamic -fPIC Prim.cmm -o Prim.o && '
      '{compiler} -v0 -w -ignore-dot-ghci -package-env - -fprefer-byte-code Prim.o Main.hs -e main'])
