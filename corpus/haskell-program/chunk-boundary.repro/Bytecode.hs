{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fno-break-points -O0 #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = Int#

data Box1 = Box1 T0

consume2 :: Env -> Seen
consume2 e =
  case case lazy (case case pause e 1# of { _ ->
        -7046029254386353131# } of { !r2 ->
      case pause e 3# of { _ ->
      Box1 r2 } }) of { Box1 r4 ->
    r4 } of { !x5 ->
  (SeeInt x5 End) }
