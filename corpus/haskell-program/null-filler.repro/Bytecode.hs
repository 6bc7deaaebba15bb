{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fno-break-points -O -fno-unoptimized-core-for-interpreter #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = Int#

{-# OPAQUE ignore1 #-}
ignore1 :: ByteArray# -> Env -> Int#
ignore1 _ e = case pause e 0# of { n -> n +# 1# }

{-# NOINLINE receive2 #-}
receive2 :: ByteArray# -> Int# -> Env -> T0
receive2 p0 p1 e =
  case (ignore1 p0) e of { _ ->
  case pause e 1# of { _ ->
  p1 } }

consume3 :: Env -> Seen
consume3 e =
  case case case pause e 1# of { _ ->
      -7046029254386353131# } of { !x2 ->
    (receive2 (mkBytes e 0x2c15e81951e98155##) x2) e } of { !x3 ->
  (SeeInt x3 End) }
